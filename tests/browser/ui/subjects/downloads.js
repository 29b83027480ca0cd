// A download holds what is on the screen.
import assert from 'node:assert/strict';
import {gunzipSync} from 'node:zlib';
import {textOf, textsOf} from '../../browser.js';
import {target} from '../driver.js';
import {browser, end, holdAnswers, page, released, start, ui, uiTest} from '../stories_agent.js';

const LEDGER = {view: 'flame', selector: '{process="ledger"}', type: 'wall'};

/** Checks that its total is that of the graph, and returns its stacks. */
async function downloadFolded() {
  const lines = String((await ui.download('.folded')).content).trim().split('\n').filter((line) => !line.startsWith('#'));
  const seconds = lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0) / 1e6;
  const [, amount, unit] = /([\d.]+) (m?s)/.exec(await textOf(page, '#status span'));
  assert.ok(Math.abs(seconds / (unit === 's' ? amount : amount / 1000) - 1) < 0.01, `${seconds} s for ${amount} ${unit}`);
  return lines.map((line) => line.replace(/ \d+$/, ''));
}

uiTest('downloads work with the token, and their names say the target and the type', async () => {
  await ui.visit(LEDGER);
  for (const file of ['wall.folded', 'wall.pb.gz', 'wall.speedscope.json', 'findings.txt', 'findings.json']) {
    const {name, content} = await ui.download(file);
    assert.equal(name, `ledger-${file}`);
    assert.match(String(file.endsWith('.gz') ? gunzipSync(content) : content), /append_to_ledger/);
  }
  const mailed = await browser.open((await ui.download('wall.html')).url);
  await mailed.page.click('#tab-threads');
  assert.match(await textOf(mailed.page, '#threads'), /writer-7/);
  await mailed.page.click('#tab-findings');
  await mailed.page.click('.finding button');
  assert.match(await textOf(mailed.page, '#matched'), /\((100|9\d)\.\d%\)/);
  assert.deepEqual(mailed.problems, []);
  await mailed.page.close();
});

uiTest('a download leaves out idle time when the graph does', async () => {
  await ui.visit({...LEDGER, selector: '{process="logger"}', idle: 'hide'});
  for (const stack of await downloadFolded()) assert.match(stack, /ship_logs/);
});

uiTest('a download has the chosen function and the grouping', async () => {
  await ui.visit({...LEDGER, function: 'append_to_ledger', by: 'thread'});
  for (const stack of await downloadFolded()) assert.match(stack, /^writer-\d;append_to_ledger(;|$)/);
  const {shared} = JSON.parse((await ui.download('.speedscope.json')).content);
  assert.deepEqual(['writer-7', 'write_entries'].map((wanted) => shared.frames.some(({name}) => name === wanted)), [true, false]);
  await ui.click('#reversed');
  for (const stack of await downloadFolded()) assert.match(stack, /;write_entries;append_to_ledger$/);
});

uiTest('a download from the evidence of a finding has only that lock', async () => {
  await ui.visit({selector: '{process="bank"}'});
  await ui.click('.finding:has([title=move_money]) button');
  for (const stack of await downloadFolded()) assert.match(stack, /move_money/);
  const mailed = await browser.open((await ui.download('.html')).url);
  assert.deepEqual(await textsOf(mailed.page, '#status, #matched'), await textsOf(page, '#status, #matched'));
  await mailed.page.click('#tab-findings');
  assert.equal(await textOf(mailed.page, '.finding .badge'), 'Contended lock');
  await mailed.page.close();
});

uiTest('a downloaded page opens at the same view', async () => {
  await ui.visit({...LEDGER, function: 'append_to_ledger', by: 'state', idle: 'hide', search: '"><i>|lock'});
  const parts = '#status, #matched, #chips, .toolbar [aria-pressed=true]';
  const mailed = await browser.open((await ui.download('.html')).url);
  assert.deepEqual(await textsOf(mailed.page, parts), await textsOf(page, parts));
  assert.equal(await mailed.page.$eval('#group', ({value}) => value), 'state');
  assert.deepEqual(mailed.problems, []);
  await mailed.page.close();
});

uiTest('a download from Findings has the type of the first finding, not of the last tab', async () => {
  await ui.visit({...LEDGER, type: 'samples', function: 'main'});
  await ui.click('#tab-findings');
  const {name, content} = await ui.download('.folded');
  assert.equal(name, 'ledger-offcpu.folded');
  assert.match(String(content), /append_to_ledger.*futex.* \d{6,}\n/);
});

uiTest('nothing can be downloaded while a target loads, or from the list of captures', async () => {
  const isOffered = () => page.$eval('#download', ({disabled}) => !disabled);
  await ui.visit(LEDGER);
  const release = holdAnswers('bank');
  await page.locator(target('bank')).click();
  const whileLoading = await isOffered();
  release();
  assert.equal(whileLoading, false);
  await ui.settled();
  assert.equal((await ui.download('.folded')).name, 'bank-wall.folded');
  await ui.click('#tab-captures');
  assert.equal(await isOffered(), false);
});

uiTest('a downloaded comparison is the one on the screen', async () => {
  await ui.visit({view: 'compare', selector: '{process="checkout"}', before_from: start, before_to: released,
    from: released, to: end, type: 'wall', idle: 'hide'});
  const {name, url} = await ui.download('.html');
  assert.equal(name, 'checkout-wall-diff.html');
  const mailed = await browser.open(url);
  assert.deepEqual(await textsOf(mailed.page, '#total, #status'), await textsOf(page, '#total, #status'));
  await mailed.page.close();
});
