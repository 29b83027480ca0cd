import assert from 'node:assert/strict';
import {after, before, test} from 'node:test';
import {launchBrowser} from './browser.js';
import {writePprof} from './pprof_writer.js';

const ROW_HEIGHT = 20;
const SERVER = [
  {stack: ['main', 'parse', 'parse', 'lex'], cpu: 6, labels: {thread: 'worker-2'}},
  {stack: ['main', 'parse'], cpu: 1.5, labels: {thread: 'worker-10'}},
  {stack: ['main', 'write', 'sys_write@[kernel]'], cpu: 2.5, offcpu: 30, labels: {thread: 'io'}},
];

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

/** A test of one page, which must also raise no error and make no request. */
function pageTest(name, profile, check) {
  test(name, async () => {
    const {page, problems} = await browser.open(profile);
    await check(page);
    assert.deepEqual(problems, []);
    await page.close();
  });
}

const textOf = (page, selector) => page.$eval(selector, (element) => element.textContent);

/** Moves the pointer to a row, at a share of the width, and returns the status line. */
async function point(page, row, share) {
  const {x, y, width} = await (await page.$('#graph canvas')).boundingBox();
  await page.mouse.move(x + share * width, y + (row + 0.5) * ROW_HEIGHT);
  return textOf(page, '#status');
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return textOf(page, '#status');
}

function pixelAt(page, row, share) {
  return page.$eval('#graph canvas', (canvas, y, x) =>
    [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data].join(),
  row * ROW_HEIGHT + 4, share);
}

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
      assert.equal(await page.$('img'), null);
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
  await page.type('#search', 'l4_7');
  assert.equal(await textOf(page, '#matched'), 'Matched 10,000 samples (10.0%)');
  assert.equal(await point(page, 2, 0.555), 'l1_5 1,000 samples (1.00%)');
});
