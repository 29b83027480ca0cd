// A function's lines in the HTML page.
import assert from 'node:assert/strict';
import {point, press, textOf, textsOf} from './browser.js';
import {pageTest} from './page_test.js';
import {writePprof} from './pprof_writer.js';

const at = (name, line, file = '/src/parse.c') => `${name}@/bin/app@${file}@${line}`;
const PARSER = writePprof([
  {stack: [at('main', 9), at('parse', 120), at('lex', 7)], cpu: 3},
  {stack: [at('main', 8), at('parse', 120), at('parse', 120), at('parse', 31)], cpu: 2},
  {stack: [at('main', 8), at('parse', 31)], cpu: 1},
  {stack: [at('main', 9), at('parse', 5, '/src/old.c')], cpu: 0.5},
  {stack: [at('main', 8), at('parse', 0)], cpu: 1.5},
  {stack: [at('main', 8), 'write'], cpu: 2},
]);
const LINES = ['/src/old.c:5500 ms500 ms', '/src/parse.c:313.00 s3.00 s', '/src/parse.c:12005.00 s', 'Unknown line1.50 s1.50 s'];

pageTest('gives a function one box, whichever of its lines and its callers\' were sampled', PARSER, async (page) => {
  assert.equal(await point(page, 1, 0.5), 'main 10.0 s (100.0%)');
  for (const share of [0.01, 0.79]) assert.equal(await point(page, 2, share), 'parse 8.00 s (80.0%)');
});

pageTest('lists the lines of a box that is clicked; recursion counts once', PARSER, async (page) => {
  await point(page, 2, 0.5);
  await page.mouse.down();
  await page.mouse.up();
  await page.click('#lines');
  assert.deepEqual(await textsOf(page, '[aria-label=Lines] p'), LINES);
});

pageTest('lists the lines of a function in the table, or says that it has none', PARSER, async (page) => {
  await press(page, 'f');
  await page.click('#functions .row:has([title=parse])');
  assert.deepEqual(await textsOf(page, '[aria-label=Lines] p'), LINES);
  await page.click('#functions .row:has([title=write])');
  assert.equal(await textOf(page, '[aria-label=Lines] p'), 'Not known for this function');
});
