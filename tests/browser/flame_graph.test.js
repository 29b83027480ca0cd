import assert from 'node:assert/strict';
import {pixelAt, point, press, textOf, textsOf} from './browser.js';
import {pageTest} from './page_test.js';
import {writePprof} from './pprof_writer.js';

const ROW_HEIGHT = 20;
const SERVER = [
  {stack: ['main', 'parse', 'parse', 'lex'], cpu: 6, labels: {thread: 'worker-2'}},
  {stack: ['main', 'parse'], cpu: 1.5, labels: {thread: 'worker-10'}},
  {stack: ['main', 'write', 'sys_write@[kernel]'], cpu: 2.5, offcpu: 30, labels: {thread: 'io'}},
];

pageTest('draws each box as wide as its time', writePprof(SERVER), async (page) => {
  assert.equal(await point(page, 2, 0.74), 'parse 7.50 s (75.0%)');
  assert.match(await textOf(page, '.flame-tooltip'), /Total7\.50 s75\.0%Self1\.50 s15\.0%/);
  assert.equal(await point(page, 2, 0.76), 'write 2.50 s (25.0%)');
  assert.match(await pixelAt(page, 4, 0.59), /,255$/);
  assert.equal(await pixelAt(page, 4, 0.61), '0,0,0,0');
  assert.equal(await textOf(page, '#legend'), 'NativeKernel');
});

pageTest('zooms, and keeps the zoom when the type changes', writePprof(SERVER), async (page) => {
  await point(page, 2, 0.9);
  await page.mouse.down();
  await page.mouse.up();
  assert.equal(await point(page, 3, 0.1), 'sys_write 2.50 s (25.0%)');
  await page.click('#types button:nth-child(2)');
  assert.equal(await textOf(page, '#status'), 'write 30.0 s (100.0%)');
  await page.click('#reset');
  assert.equal(await textOf(page, '#status'), 'all 30.0 s (100.0%)');
});

pageTest('searches for text or a pattern; recursion counts once', writePprof(SERVER), async (page) => {
  const plain = await pixelAt(page, 2, 0.5);
  for (const [query, matched] of [['PARSE', 'Matched 7.50 s (75.0%)'], ['(', 'No match'],
    ['lex ', 'Matched 6.00 s (60.0%)'],
    ['^lex|^sys', 'Matched 8.50 s (85.0%)']]) {
    await press(page, 'Escape', '/');
    await page.keyboard.type(query);
    assert.equal(await textOf(page, '#matched'), matched);
    assert.notEqual(await pixelAt(page, 2, 0.5), plain);
  }
  await press(page, 'Escape');
  assert.equal(await pixelAt(page, 2, 0.5), plain);
});

pageTest('groups by a label and works by keyboard', writePprof(SERVER), async (page) => {
  await page.select('#group', 'thread');
  assert.equal(await press(page, 'ArrowDown'), 'worker-2 6.00 s (60.0%)');
  assert.equal(await press(page, 'ArrowRight'), 'worker-10 1.50 s (15.0%)');
  assert.equal(await press(page, 'Enter', 'ArrowDown', 'ArrowDown'), 'parse 1.50 s (15.0%)');
  assert.equal(await press(page, 'Escape', 't'), 'all 30.0 s (100.0%)');
});

pageTest('restores zoom and search on reload, back and forward', writePprof(SERVER), async (page) => {
  assert.equal(await press(page, 'ArrowDown', 'ArrowDown', 'Enter'), 'parse 7.50 s (75.0%)');
  await page.type('#search', 'lex');
  await page.reload();
  await page.waitForSelector('#graph canvas[width]');
  assert.equal(await textOf(page, '#matched'), 'Matched 6.00 s (80.0%) in the zoom');
  await page.goBack();
  assert.deepEqual(await textsOf(page, '#status, #matched'), ['parse 7.50 s (75.0%)', '']);
  await page.goBack();
  assert.deepEqual(await textsOf(page, '#status, #matched'), ['all 10.0 s (100.0%)', '']);
  await page.goForward();
  assert.equal(await textOf(page, '#status'), 'parse 7.50 s (75.0%)');
});

pageTest('stays on the page when Back undoes the first search', writePprof(SERVER), async (page) => {
  await page.type('#search', 'lex');
  await page.goBack();
  assert.deepEqual(await textsOf(page, '#status, #matched'), ['all 10.0 s (100.0%)', '']);
});

pageTest('reverses the graph', writePprof(SERVER), async (page) => {
  assert.equal(await press(page, 'v', 'ArrowDown'), 'lex 6.00 s (60.0%)');
  assert.equal(await press(page, 'ArrowRight'), 'parse 1.50 s (15.0%)');
  assert.equal(await press(page, 'ArrowDown'), 'main 1.50 s (15.0%)');
});

pageTest('lists functions, and the callers and callees of one', writePprof(SERVER), async (page) => {
  await press(page, 'f');
  assert.deepEqual(await textsOf(page, '#functions .row'),
      ['lex6.00 s6.00 s', 'sys_write2.50 s2.50 s', 'parse1.50 s7.50 s', 'main010.0 s', 'write02.50 s']);
  await page.click('.side ::-p-text(Total)');
  assert.equal(await textOf(page, '#functions-0'), 'main010.0 s');
  await page.goBack();
  await page.click('#functions-2');
  assert.deepEqual(await textsOf(page, '[aria-label=Callers] button'), ['main7.50 s', 'parse6.00 s']);
  assert.deepEqual(await textsOf(page, '[aria-label=Callees] button'), ['parse6.00 s', 'lex6.00 s']);
  assert.equal(await point(page, 1, 0.99), 'parse 7.50 s (75.0%)');
  await page.click('#reversed');
  assert.equal(await point(page, 2, 0.1), 'main 1.50 s (15.0%)');
});

const POOL = Array.from({length: 5000}, (_, i) => ({
  labels: {process: 'pool', thread: `task "${i}"\\`, tid: `${i + 1}`, state: i === 4321 ? 'running' : 'idle'},
  ...(i === 4321 ? {stack: ['run', 'reduce'], cpu: 10} : {stack: ['run', 'park'], offcpu: 10}),
}));
pageTest('shows the one busy thread of 5,000, and its graph', writePprof(POOL), async (page) => {
  await press(page, '2');
  assert.deepEqual(await textsOf(page, '#threads .row'), ['task "4321"\\4322pinnedpool10.0 s100.0%']);
  await page.click('#idle-threads');
  assert.equal(await textOf(page, '#thread-count'), '5,000 of 5,000 threads');
  assert.ok((await textsOf(page, '#threads .row')).length < 100);
  await page.click('#threads-0');
  assert.deepEqual(await textsOf(page, '#types button'), ['CPU10.0 s', 'Off-CPU0']);
  await page.click('#tab-flame');
  assert.equal(await press(page, 't'), 'all 13.9 h (100.0%)');
  await press(page, 'i');
  assert.match(await textOf(page, '#empty'), /no Off-CPU samples/);
});

pageTest('takes a star in a filter for the numbers of a pool', writePprof(SERVER), async (page) => {
  await page.goto(`${page.url()}#${new URLSearchParams({filter: '{thread="worker-*"}'})}`);
  assert.equal(await textOf(page, '#status'), 'all 7.50 s (100.0%)');
});

const SOCKETS = ['accept4', 'recvfrom'].map((syscall, i) => (
  {stack: [syscall], offcpu: 10, labels: {thread: syscall, tid: `${i + 1}`, state: 'network', syscall}}));
pageTest('takes a thread that awaits connections for idle', writePprof([...SOCKETS, POOL[4321]]), async (page) => {
  await press(page, '2');
  assert.equal(await textOf(page, '#thread-count'), '2 of 3 threads');
});

const TASKS = [['task 1', 3], ['task 2', 4], ['task 3', 3]].map(
    ([thread, cpu]) => ({stack: ['run'], cpu, labels: {process: 'spark', thread, tid: '7'}}));
pageTest('gives one bar to a thread that is renamed for each task', writePprof(TASKS), async (page) => {
  await press(page, '2', '/', '3');
  await page.reload();
  await page.waitForSelector('#threads-0');
  assert.equal(await page.$eval('#thread-search', ({value}) => value), '3');
  assert.deepEqual(await textsOf(page, '#threads .row'), ['task 27+2 namespinnedspark10.0 s100.0%']);
  await page.click('#threads-0');
  assert.equal(await textOf(page, '#status'), 'all 10.0 s (100.0%)');
});

const release = (seconds) => Object.entries(seconds).map(([name, count]) => `main;${name} ${count}\n`).join('');
pageTest('colours only real changes, and shows code that vanished', [
  release({a_slower: 10_000, b_same: 20_000, c_gone: 20_000}), release({a_slower: 30_000, b_same: 20_050}),
], async (page) => {
  const redOverBlue = async (share) => {
    const [red, , blue] = (await pixelAt(page, 2, share)).split(',');
    return Math.round((red - blue) / 50);
  };
  assert.ok(await redOverBlue(0.2) > 0);
  assert.equal(await redOverBlue(0.6), 0);
  assert.ok(await redOverBlue(0.9) < 0);
  assert.equal(await point(page, 2, 0.9), 'c_gone 20,000 → 0 (gone)');
  assert.deepEqual(await textsOf(page, '#changes .function'), ['a_slower', 'c_gone']);
});

pageTest('repaints in the other theme', writePprof(SERVER), async (page) => {
  const first = await pixelAt(page, 1, 0.5);
  await page.click('#theme');
  assert.notEqual(await pixelAt(page, 1, 0.5), first);
});

pageTest('gives one box to a method that is both compiled and interpreted', writePprof([
  {stack: ['A.run@[java:interpreted]', 'B.get@[java:compiled]'], cpu: 1},
  {stack: ['A.run@[java:compiled]'], cpu: 3},
]), async (page) => {
  assert.equal(await point(page, 1, 0.1), 'A.run 4.00 s (100.0%)');
  assert.match(await textOf(page, '.flame-tooltip'), /Java, compiled/);
});

const MARKUP = '</script><img src=x onerror=alert(1)><!--';
pageTest('shows markup as text',
    writePprof([{stack: [MARKUP], cpu: 1, labels: {[MARKUP]: MARKUP}}], [MARKUP]), async (page) => {
      await page.select('#group', MARKUP);
      assert.equal(await point(page, 2, 0.5), `${MARKUP} 1.00 s (100.0%)`);
      assert.equal(await textOf(page, '#notes li'), MARKUP);
      await page.click('#table');
      await page.click('#functions-0');
      assert.equal(await textOf(page, '#chips .clipped'), MARKUP);
      assert.equal(await page.$('img'), null);
    });

const HOSTILE = `${MARKUP}\x1b[2J`;
const SPELT_OUT = `${MARKUP}\\x1b[2J`;
pageTest('shows markup as text among threads and findings', writePprof([
  {stack: [HOSTILE], cpu: 10, labels: {process: HOSTILE, pid: '1', thread: HOSTILE, tid: '1', state: 'running'}},
  {stack: ['park'], offcpu: 10, labels: {process: HOSTILE, pid: '1', thread: 'pool', tid: '2', state: 'idle'}},
]), async (page) => {
  await press(page, '2');
  assert.deepEqual(await textsOf(page, '#threads-0 .clipped'), [SPELT_OUT, SPELT_OUT, '1']);
  await press(page, '3');
  assert.equal(await textOf(page, '#times .process .clipped'), SPELT_OUT);
  assert.equal(await textOf(page, '.hotspots .clipped'), SPELT_OUT);
  assert.equal(await page.$('img'), null);
});

pageTest('shows markup as text in a comparison',
    [1, 60].map((cpu) => writePprof([{stack: ['main', HOSTILE], cpu}, {stack: ['main', 'same'], cpu: 60}])), async (page) => {
      assert.equal(await textOf(page, '#changes .clipped'), SPELT_OUT);
      assert.equal(await page.$('img'), null);
    });

pageTest('spells out terminal escapes', writePprof([{stack: ['\x1b[2Ja\u202eb'], cpu: 1}]), async (page) => {
  assert.equal(await point(page, 1, 0.5), '\\x1b[2Ja\\u202eb 1.00 s (100.0%)');
});

pageTest('says so when there is nothing to draw', writePprof([]), async (page) => {
  assert.ok(await (await page.$('#empty')).isVisible());
  assert.match(await textOf(page, '#empty'), /no samples/);
});

pageTest('scrolls to the leaf of a stack too deep for one canvas',
    `${Array.from({length: 4000}, (_, depth) => `f${depth}`).join(';')} 7\n`, async (page) => {
      await page.$eval('#graph', (graph) => new Promise((resolve) => {
        graph.addEventListener('scroll', resolve);
        graph.scrollTop = graph.scrollHeight;
      }));
      const {height} = await (await page.$('#graph canvas')).boundingBox();
      assert.equal(await point(page, height / ROW_HEIGHT - 1, 0.5), 'f3999 7 samples (100.0%)');
    });

const manyStacks = Array.from({length: 100_000}, (_, i) =>
  `${[...String(i).padStart(5, '0')].map((digit, level) => `l${level}_${digit}`).join(';')} 1\n`);
pageTest('accounts for each of 100,000 stacks', manyStacks.join(''), async (page) => {
  for (const share of [0, 0.3333, 0.999]) assert.match(await pixelAt(page, 5, share), /,255$/);
  await page.type('#search', 'l4_7');
  assert.equal(await textOf(page, '#matched'), 'Matched 10,000 samples (10.0%)');
  assert.equal(await point(page, 2, 0.555), 'l1_5 1,000 samples (1.00%)');
});
