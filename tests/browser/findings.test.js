// The findings of the HTML page, and that page on a phone.
import assert from 'node:assert/strict';
import {PHONE, point, press, textOf, textsOf} from './browser.js';
import {tapThrough} from './layout.js';
import {pageTest} from './page_test.js';
import {writePprof} from './pprof_writer.js';

const tenSeconds = (samples) => writePprof(samples, [], 10);
const java = (...methods) => methods.map((method) => `com.example.shop.${method}@[java:compiled]`);
const MONITOR = ['ObjectMonitor::enter@/lib/libjvm.so', 'futex_wait@[kernel]'];

/** Threads of a JVM, which each spend their time in the given ways: [stack, state, seconds]. */
function jvmThreads(service, pid, count, ...ways) {
  return Array.from({length: count}, (_, i) => ways.map(([stack, state, seconds]) => ({
    stack, [state === 'running' ? 'cpu' : 'offcpu']: seconds,
    labels: {process: 'java', service_name: service, pid: `${pid}`, thread: `http-nio-8080-exec-${i}`, tid: `${pid + 1 + i}`, state},
  }))).flat();
}

// The second lock is waited for below the method that waits for the first.
const ORDERS = jvmThreads('OrderService', 100, 4,
    [[...java('Server.run', 'Cart.checkOut'), ...MONITOR], 'lock', 5],
    [[...java('Server.run', 'Cart.checkOut'), ...MONITOR], 'runqueue', 0.1],
    [[...java('Server.run', 'Cart.checkOut', 'Stock.reserve'), ...MONITOR], 'lock', 4],
    [java('Server.run', 'Cart.price'), 'running', 0.5],
    [java('Server.run', 'Cart.price', 'Tax.rate'), 'running', 0.2],
    [java('Server.run', 'Cart.priceWithDiscounts'), 'running', 0.3]);
const BILLING = jvmThreads('BillingService', 200, 1, [java('Server.run', 'Invoice.render'), 'running', 10]);

pageTest('a hottest function is counted by its whole name, and keeps its share when chosen', tenSeconds(ORDERS), async (page) => {
  await press(page, '3');
  const row = '.hotspots button:has([title="com.example.shop.Cart.price"])';
  assert.deepEqual(await textsOf(page, `${row} .number`), ['2.00 s', '50.0%']);
  await page.click(row);
  assert.equal(await textOf(page, '#matched'), 'Matched 2.80 s (70.0%), self 2.00 s (50.0%)');
  await page.click('#table');
  await page.click('#functions .row:has([title$="Cart.price"])');
  assert.equal(await point(page, 1, 0.5), 'com.example.shop.Cart.price 2.80 s (70.0%)');
  assert.match(await textOf(page, '.flame-tooltip'), /Total2\.80 s70\.0%Self2\.00 s50\.0%/);
});

pageTest('a lock opens without the locks that are taken below it', tenSeconds(ORDERS), async (page) => {
  for (const link of ['.finding:first-child button', '.hotspots button:has([title$="Cart.checkOut"])']) {
    await press(page, '3');
    assert.match(await textOf(page, '.finding h3'), /waited 20\.0\ss .*Cart\.checkOut/);
    await page.click(link);
    assert.deepEqual(await textsOf(page, '#status, #matched'), ['selected 20.0 s (55.6%)', 'Matched 20.0 s (55.6%)']);
  }
});

pageTest('names two JVMs by their services', tenSeconds([...ORDERS, ...BILLING]), async (page) => {
  await press(page, '3');
  assert.deepEqual(new Set(await textsOf(page, '.finding-head .muted')),
      new Set(['OrderService · java · pid 100', 'BillingService · java · pid 200']));
  assert.deepEqual((await textsOf(page, '#times .process .name > :first-child')).sort(), ['BillingService', 'OrderService']);
  await press(page, '2');
  assert.equal(await textOf(page, '#threads-0 .owner > :first-child'), 'BillingService');
});

const LIMITED = jvmThreads('Limited', 300, 1, [java('Batch.run'), 'running', 5], [java('Batch.run'), 'throttled', 5])
    .map((sample) => sample.offcpu ? {...sample, labels: {...sample.labels, quota: '0.5'}} : sample);
const CROWDED = jvmThreads('Crowded', 400, 1, [java('Batch.run'), 'running', 2], [java('Batch.run'), 'runqueue', 8]);
pageTest('names a quota, and the neighbours that had the CPU', tenSeconds([...LIMITED, ...CROWDED, ...BILLING]), async (page) => {
  await press(page, '3');
  const facts = await textsOf(page, '.cause-facts');
  assert.ok(facts.includes('Quota0.5 cores'), String(facts));
  assert.ok(facts.some((text) => text.startsWith('Had the CPUBillingService 10.0 s')), String(facts));
});

const HALF_BUSY = (stack) => tenSeconds(jvmThreads('App', 100, 1, [stack, 'running', 5], [java('Server.run'), 'idle', 5]));
pageTest('says what the report cannot see, in place of a clean bill', HALF_BUSY(['[truncated]', ...java('Deep.call')]), async (page) => {
  await press(page, '3');
  assert.doesNotMatch(await textOf(page, '#findings'), /Nothing stands out/);
  assert.match(await textOf(page, '#verdict'), /cannot tell.*cut/);
});

pageTest('gives a clean bill when nothing is hidden', HALF_BUSY(java('Server.run', 'Cart.price')), async (page) => {
  await press(page, '3');
  assert.equal(await textOf(page, '#verdict h3'), 'Nothing stands out');
});

const POOL_TASK = ['java.util.concurrent.ThreadPoolExecutor.runWorker@[java:compiled]', ...java('Retry.backOff')];
pageTest('takes a sleep inside a task for idle in no view', tenSeconds([
  ...jvmThreads('App', 100, 1, [POOL_TASK, 'sleep', 10]), ...jvmThreads('Clock', 200, 1, [java('Clock.tick'), 'sleep', 10]),
]), async (page) => {
  assert.equal(await press(page, 't', 'i'), 'all 10.0 s (100.0%)');
  await press(page, '2');
  assert.deepEqual(await textsOf(page, '#threads .owner > :first-child'), ['App']);
});

pageTest('keeps the rows of a list that has just been shown, so that no tap is lost', tenSeconds(ORDERS), async (page) => {
  const kept = await page.evaluate(async () => {
    document.querySelector('#table').click();
    const row = document.querySelector('#functions-1');
    const {top} = row.getBoundingClientRect();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return row.isConnected && row.getBoundingClientRect().top === top;
  });
  assert.ok(kept);
}, PHONE);

pageTest('fits a phone', tenSeconds([...ORDERS, ...BILLING]), (page) => tapThrough(page, 'page',
    ['#tab-flame', '#table', '#functions-0', '#tab-threads', '#tab-findings', '#times .head', '#times .process', '#graph canvas']), PHONE);

pageTest('fits a phone with a comparison', [tenSeconds(ORDERS), tenSeconds([...ORDERS, ...BILLING])],
    (page) => tapThrough(page, 'comparison', ['#graph canvas', '#changes-0']), PHONE);
