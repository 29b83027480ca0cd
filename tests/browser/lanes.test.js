// The lanes of the HTML page, and the way from a wait to its culprit, on recordings whose every moment is known.
import assert from 'node:assert/strict';
import {statSync} from 'node:fs';
import {setTimeout as sleep} from 'node:timers/promises';
import {PHONE, point, press, textOf, textsOf} from './browser.js';
import {dragOnLane, lanePoint, partOf, pointAtLane, stateOnLane} from './lane_driver.js';
import {tapThrough} from './layout.js';
import {pageTest} from './page_test.js';
import {writePprof} from './pprof_writer.js';

const ticks = (from, to) => Array.from({length: Math.round(100 * (to - from))}, (_, i) => [from + (i + 0.5) / 100, 0, 0.01]);

/** The samples of one thread. Each way to spend time is [type, functions, moments, labels]. */
function thread(process, pid, name, tid, ...ways) {
  return ways.map(([type, functions, moments, labels]) => ({
    stack: ['main', ...functions.split(' ')], moments, [type]: moments.reduce((sum, [, length, weight = length]) => sum + weight, 0),
    labels: {process, pid: `${pid}`, thread: name, tid: `${tid}`, state: 'running', ...labels},
  }));
}

const waiter = (name, site, state) => ({waiter: name, waiter_pid: '10', waiter_function: site, waiter_state: state});
// The client asks twice, and the server is slow for another reason each time.
const SHOP = writePprof([
  ...thread('shop', 10, 'client', 11,
      ['cpu', 'prepare', ticks(0, 2)],
      ['offcpu', 'ask', [[2, 1], [3, 2], [7, 1]], {state: 'network', waker: 'server'}],
      ['offcpu', 'back_off', [[5, 2]], {state: 'disk', waker: '[disk]'}],
      ['offcpu', 'render', [[8, 1.5]], {state: 'throttled', quota: '0.5'}],
      ['offcpu', 'count', [[9.5, 0.5]], {state: 'lock', waker: 'clerk', lock: 'till'}]),
  ...thread('shop', 10, 'clerk', 12,
      ['offcpu', 'audit', [[0, 4]], {state: 'lock', holder: 'client', holder_tid: '11', waker: 'killer'}],
      ['cpu', 'tally', ticks(4, 10)],
      ['wakeup', 'tally unlock', [[9.5, 0.5]], {...waiter('client', 'count', 'lock'), lock: 'till'}]),
  ...thread('stock', 20, 'server', 21,
      ['offcpu', 'serve load_stock', [[2, 3]], {state: 'disk', waker: '[disk]'}],
      ['cpu', 'serve sort_stock', ticks(7, 8)],
      ['culprit', 'serve load_stock', [[2, 3]], {...waiter('client', 'ask', 'network'), state: 'disk'}],
      ['culprit', 'serve sort_stock', [[7, 1]], waiter('client', 'ask', 'network')],
      ['wakeup', 'serve reply', [[2, 3], [7, 1]], waiter('client', 'ask', 'network')]),
], [], 10);

const show = (page, view) => page.goto(`${page.url().split('#')[0]}#${new URLSearchParams(view)}`);
const typeOf = (page) => textOf(page, '#types [aria-pressed=true]');

pageTest('colours each lane by state, and tells state, function and waker', SHOP, async (page) => {
  const states = [];
  for (const share of [0.1, 0.3, 0.6, 0.85, 0.97]) states.push(await stateOnLane(page, 'client', share));
  assert.deepEqual(states, ['Running', 'Network', 'Disk', 'Throttled', 'Lock']);
  assert.equal(await stateOnLane(page, 'server', 0.1), undefined);
  assert.match(await pointAtLane(page, 'client', 0.25), /^client · tid 11 · shopNetwork3\.00 s, from 2\.000 sInaskWoken byserver/);
  assert.match(await pointAtLane(page, 'client', 0.1), /Runningsampled near (0\.99|1\.00)\d sInprepare/);
});

pageTest('counts wakers and culprits as no thread\'s time', SHOP, async (page) => {
  assert.deepEqual(await textsOf(page, '#types button'), ['CPU9.00 s', 'Off-CPU15.0 s', 'Wakers4.50 s', 'Culprits4.00 s']);
  assert.equal(await textOf(page, '#about-type'), '');
  await page.click('#types ::-p-text(Culprits)');
  assert.match(await textOf(page, '#about-type'), /while others waited for them/);
  await show(page, {view: 'threads', threads: 'server'});
  assert.equal(await page.$eval('#threads-0 .bar', ({title}) => title), 'Running 1.00 s\nDisk 3.00 s');
});

pageTest('a drag cuts the graph, the table and the threads, and stays in the URL', SHOP, async (page) => {
  await dragOnLane(page, 'clerk', 0.45, 0.1);
  const [from, to] = await partOf(page);
  assert.ok(Math.abs(from - 1) < 0.02 && Math.abs(to - 4.5) < 0.02, page.url());
  await show(page, {part: '1-4.5', table: '1'});
  await page.reload();
  await page.waitForSelector('#functions-0');
  assert.deepEqual(await textsOf(page, '#types button'), ['CPU1.50 s', 'Off-CPU8.00 s', 'Wakers2.50 s', 'Culprits2.50 s']);
  assert.deepEqual(await textsOf(page, '#functions .row'), ['prepare1.00 s1.00 s', 'tally500 ms500 ms', 'main01.50 s']);
  await page.click('#tab-threads');
  assert.deepEqual(await textsOf(page, '#threads-0 .number'), ['1.00 s', '28.6%']);
  await page.click('#zoom-part');
  assert.equal(await stateOnLane(page, 'client', 0.25), 'Running');
  await page.click('#clear-part');
  assert.equal(await stateOnLane(page, 'client', 0.25), 'Network');
  assert.deepEqual(await textsOf(page, '#threads-0 .number'), ['6.00 s', '60.0%']);
});

pageTest('takes a range that makes no sense for none', SHOP, async (page) => {
  for (const part of ['5-2', '11-12', '1.2.3-4', 'soon']) {
    await show(page, {part, part_axis: part});
    assert.deepEqual(await textsOf(page, '#part, #status'), ['Drag to choose a range', 'all 9.00 s (100.0%)']);
  }
});

pageTest('says that its findings are not those of the range', SHOP, async (page) => {
  await show(page, {part: '1-4.5', view: 'findings'});
  assert.match(await textOf(page, '#whole-findings:not([hidden])'), /whole recording.*--from 1000ms --to 4500ms/);
  await page.click('.hotspots button:has([title=tally])');
  assert.equal(await textOf(page, '#matched'), 'Matched 6.00 s (66.7%)');
});

pageTest('a click on a wait in a lane shows the culprit of that wait alone', SHOP, async (page) => {
  await page.mouse.click(...await lanePoint(page, 'client', 0.75));
  assert.deepEqual(await partOf(page), [7, 8]);
  assert.equal(await point(page, 6, 0.5), 'sort_stock 1.00 s (100.0%)');
  await page.mouse.click(...await lanePoint(page, 'client', 0.25));
  for (const [row, name] of [[1, 'stock'], [2, 'server'], [3, 'disk'], [6, 'load_stock']]) {
    assert.equal(await point(page, row, 0.5), `${name} 3.00 s (100.0%)`);
  }
  assert.equal(await typeOf(page), 'Culprits3.00 s');
});

pageTest('a wait without a culprit says what woke it', SHOP, async (page) => {
  await page.mouse.click(...await lanePoint(page, 'client', 0.6));
  await page.click('#types ::-p-text(Off-CPU)');
  assert.deepEqual(await textsOf(page, '#waits .row'), ['2.00 sDiskback_offwoken by [disk]No culprit']);
  assert.equal(await page.$('#waits button'), null);
});

const CLIENT_WAITS = {type: 'offcpu', filter: '{thread="client"}'};
pageTest('leads from a wait in the graph to another process, by each means, and back', SHOP, async (page) => {
  const ways = [
    () => page.click('#waits button:has([title=ask])'),
    () => page.click('#functions .row:has([title=ask]) .culprit'),
    () => point(page, 2, 0.1).then(() => press(page, 'w')),
    async () => {
      await point(page, 2, 0.1);
      assert.match(await textOf(page, '#graph [role=tooltip]'), /Waits in ask, woken by server\. Shift-click/);
      await page.keyboard.down('Shift');
      await page.mouse.down();
      await page.mouse.up();
      await page.keyboard.up('Shift');
    },
  ];
  for (const follow of ways) {
    await show(page, {...CLIENT_WAITS, table: '1'});
    await follow();
    assert.equal(await point(page, 6, 0.5), 'load_stock 3.00 s (75.0%)');
  }
  await page.click('.chip ::-p-text(client in ask)');
  assert.equal(await textOf(page, '#status'), 'selected 4.00 s (50.0%)');
});

pageTest('shows the waker where no culprit was sampled, and the owner of a lock that is never freed', SHOP, async (page) => {
  await show(page, CLIENT_WAITS);
  await page.click('#waits button:has([title=count])');
  assert.equal(await typeOf(page), 'Wakers500 ms');
  assert.equal(await point(page, 6, 0.5), 'unlock 500 ms (100.0%)');
  await show(page, {type: 'offcpu', filter: '{thread="clerk"}'});
  assert.match(await textOf(page, '#waits .row'), /auditheld by client/);
  await page.click('#waits button');
  assert.equal(await point(page, 2, 0.5), 'client 8.00 s (100.0%)');
});

pageTest('finds the culprit of a function whose name has its line', writePprof([
  {...thread('shop', 10, 'client', 11, ['offcpu', 'ask', [[0, 1]], {state: 'lock', waker: 'clerk'}])[0], stack: ['ask (shop.c:7)']},
  ...thread('shop', 10, 'clerk', 12, ['culprit', 'hold', [[0, 1]], waiter('client', 'ask', 'lock')]),
], [], 1), async (page) => {
  await page.mouse.click(...await lanePoint(page, 'client', 0.5));
  assert.equal(await typeOf(page), 'Culprits1.00 s');
  await page.click('.chip');
  assert.equal(await textOf(page, '#status'), 'selected 1.00 s (100.0%)');
});

const MONITOR = writePprof([
  ...thread('shop', 10, 'first', 11, ['offcpu', 'count', [[0, 1]], {state: 'lock', waker: '[timer]'}]),
  ...thread('shop', 10, 'second', 12, ['offcpu', 'count', [[0, 1]], {state: 'lock', waker: 'clerk'}]),
  ...thread('shop', 10, 'spare', 13, ['offcpu', 'await_task', [[0, 4]], {state: 'idle', waker: 'clerk'}]),
  ...thread('shop', 10, 'clerk', 14, ['culprit', 'hold', [[0, 1]], waiter('second', 'count', 'lock')]),
], [], 4);
pageTest('finds the holder of a lock that a thread retries by a timer', MONITOR, async (page) => {
  await page.mouse.click(...await lanePoint(page, 'first', 0.1));
  assert.equal(await typeOf(page), 'Culprits1.00 s');
});

pageTest('lists waits for work only where there are no others, and blames nobody for them', MONITOR, async (page) => {
  await show(page, {type: 'offcpu'});
  assert.deepEqual(await textsOf(page, '#waits .row'), ['2.00 sLockcountwoken by [timer], clerkCulprit →']);
  await show(page, {type: 'offcpu', function: 'await_task'});
  assert.deepEqual(await textsOf(page, '#waits .row'), ['4.00 sIdleawait_taskwoken by clerkWaker →']);
});

pageTest('the lanes work by keyboard', SHOP, async (page) => {
  await press(page, 'l', 'ArrowRight', ...Array(14).fill('ArrowRight'));
  assert.deepEqual(await partOf(page), [7, 8]);
  await page.keyboard.down('Shift');
  await press(page, 'ArrowLeft', 'ArrowLeft');
  await page.keyboard.up('Shift');
  assert.deepEqual(await partOf(page), [7, 7.5]);
  await press(page, 'ArrowDown');
  assert.match(await textOf(page, '#lanes [role=tooltip]'), /^client.*from 7\.000 s/);
  await press(page, 'Enter');
  assert.equal(await typeOf(page), 'Culprits1.00 s');
  await press(page, 'Escape');
  assert.equal(await partOf(page), undefined);
});

pageTest('the lanes fit a phone, and work by touch', SHOP, async (page) => {
  const finger = await page.touchscreen.touchStart(...await lanePoint(page, 'clerk', 0.1));
  for (const share of [0.2, 0.3, 0.5]) await finger.move(...await lanePoint(page, 'clerk', share));
  await sleep(200);  // Or the next tap would only stop the fling.
  await finger.end();
  await page.waitForSelector('#clear-part:not([hidden])');
  assert.deepEqual((await partOf(page)).map(Math.round), [1, 5]);
  await tapThrough(page, 'lanes', ['#tab-findings', '#tab-flame', '#types ::-p-text(Off-CPU)', '#waits button', '#clear-part']);
  await page.touchscreen.tap(...await lanePoint(page, 'client', 0.75));
  await page.waitForSelector('.chip ::-p-text(client in ask)');
  assert.deepEqual(await partOf(page), [7, 8]);
}, PHONE);

const MARKUP = '<img src=x onerror=alert(1)>"\\';
pageTest('shows markup in a lane as text, and selects by it', writePprof([
  ...thread(MARKUP, 10, MARKUP, 11, ['offcpu', MARKUP.replaceAll(' ', '/'), [[0, 1]], {state: 'lock', waker: MARKUP, lock: MARKUP}]),
  ...thread('b', 20, 'b', 21, ['culprit', 'hold', [[0, 1]], {...waiter(MARKUP, MARKUP.replaceAll(' ', '/'), 'lock'), lock: MARKUP}]),
], [], 1), async (page) => {
  assert.ok((await pointAtLane(page, MARKUP, 0.5)).includes(`Lock${MARKUP}Woken by${MARKUP}`));
  await page.mouse.click(...await lanePoint(page, MARKUP, 0.5));
  assert.equal(await typeOf(page), 'Culprits1.00 s');
  assert.equal(await page.$('img'), null);
});

const CROWD = Array.from({length: 400}, (_, i) => thread('pool', 1, `task-${i}`, i + 2, ['cpu', 'work', ticks(0, 10)],
    ...(i === 399 ? [['offcpu', 'flush', [[10, 0.3]], {state: 'disk'}]] : []))).flat();
pageTest('keeps the page of 400 threads and 400,000 moments small, and its one long wait exact', writePprof(CROWD, [], 10.3), async (page) => {
  assert.ok(statSync(new URL(page.url())).size < 2 ** 21);
  assert.match(await textOf(page, '#notes'), /stand for their neighbours/);
  assert.ok((await textsOf(page, '.lane-names > div')).length < 20);
  await page.focus('#lane-list');
  await press(page, 'End');
  assert.match(await pointAtLane(page, 'task-399', 0.99), /Disk300 ms, from 10\.000 s/);
  await page.type('#lane-search', 'task-12$');
  assert.deepEqual(await textsOf(page, '.lane-names > div'), ['task-12']);
  await show(page, {part: '2-7'});
  assert.match(await textOf(page, '#status'), /^all 33\.[234] min/);
});
