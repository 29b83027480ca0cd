// From a question to its answer.
import assert from 'node:assert/strict';
import {pixelAt, press, textOf, textsOf} from '../../browser.js';
import {target} from '../driver.js';
import {agent, end, lastWindowEnd, page, released, start, ui, uiTest} from '../stories_agent.js';

uiTest('a slow job: two clicks lead to the lock', async () => {
  await ui.visit();
  await ui.click(target('ledger'));
  assert.equal(await textOf(page, '.finding .badge'), 'Contended lock');
  assert.ok(await page.$('#plot path.state-lock'));
  await ui.click('.finding button');
  assert.ok(await ui.shareOf('append_to_ledger') > 90);
});

uiTest('a finding opens at its own lock, marked and in sight', async () => {
  await ui.visit({selector: '{process="bank"}'});
  await ui.click('.finding:has([title=move_money]) button');
  const seconds = (text) => /[\d.]+ s/.exec(text)[0];
  assert.equal(seconds(await textOf(page, '#matched')), seconds(await textOf(page, '#status')));
  const rows = await page.$eval('#graph canvas', ({height}) => Math.floor(height / 20));
  const colors = await Promise.all(Array.from({length: rows}, (_, row) => pixelAt(page, row, 0.5)));
  assert.ok(colors.includes('216,162,251,255'), 'no box in sight has the colour of a match');
  assert.equal(await ui.shareOf('write_audit_log'), 0);
  await ui.click('.chip ::-p-text(move_money)');
  assert.ok(await ui.shareOf('write_audit_log') > 20);
});

uiTest('one thread of 200: two clicks lead to its graph', async () => {
  await ui.visit({selector: '{process="stream"}'});
  await ui.click('#tab-threads');
  assert.match(await textOf(page, '#thread-count'), /^\d\d? of 201 threads/);
  assert.match(await textOf(page, '#threads-0 .name'), /^task-137\d+(pinned|starved)$/);
  assert.equal(await page.$('#plot path.state-idle'), null);
  await ui.click('#threads-0');
  assert.match(await textOf(page, '#chips'), /thread=task-137/);
  assert.ok(await ui.shareOf('reduce_hot_key') > 90);
});

uiTest('a slower release: a drag and a click name the function', async () => {
  await ui.visit({selector: '{process="checkout"}'});
  await ui.drag((released - start) / (end - start), 1.005);
  await ui.click('#tab-compare');
  assert.deepEqual(await textsOf(page, '#plot .band'), ['Before', 'After']);
  const changes = await textsOf(page, '#changes .row');
  assert.match(changes[0], /^encode_reply.*\+/);
  assert.match(changes.find((change) => change.startsWith('check_legacy_cache')), /−/);
  assert.ok(await ui.shareOf('check_legacy_cache') > 5);
});

uiTest('a write to a full pipe is idle in no view', async () => {
  await ui.visit({selector: '{process="logger"}', view: 'threads'});
  assert.deepEqual(await textsOf(page, '#threads .name .parts'), ['shipper']);
  assert.deepEqual(await textsOf(page, '#states [aria-pressed=true]'), ['Pipe']);
  await ui.visit({selector: '{process="logger"}', view: 'flame', type: 'wall', idle: 'hide'});
  assert.equal(await ui.shareOf('ship_logs'), 100);
});

uiTest('the timeline has no spike where a window overhangs the range', async () => {
  await ui.visit({selector: '{process="sleep"}', from: lastWindowEnd - 4.4, to: lastWindowEnd - 0.4});
  for (const share of [0.002, 0.998]) {
    const {threads} = await ui.pointAtTime(share);
    assert.ok(Math.abs(threads - 1) < 0.2, `${threads} threads`);
  }
});

uiTest('a name that is markup and an escape stays text', async () => {
  await ui.visit({view: 'threads'});
  await page.type('#target-search', '<img');
  assert.equal(await textOf(page, '#targets-1 .clipped'), '<img src=y>\\x1b[m');
  await page.type('#thread-search', '<img src=x');
  assert.equal(await textOf(page, '#threads-0 .clipped'), '<img src=x>\\x1b[2J');
  await ui.click('#threads-0');
  assert.equal(await textOf(page, '#chips .clipped'), '<img src=x>\\x1b[2J');
  assert.ok(await ui.shareOf('run_task') > 90);
  assert.equal(await page.$('img'), null);
  await page.focus('#target-search');
  await press(page, 'Escape');
});

uiTest('a capture shows its progress, and opens in each view', async () => {
  agent.launch('stories server & server=$!');
  await ui.visit({view: 'captures', selector: '{process="checkout"}'});
  await page.select('#capture-duration', '2s');
  await Promise.all([page.waitForSelector('.capture progress'), ui.click('#start-capture')]);
  await ui.click('.capture .open');
  agent.launch('kill $server');
  assert.match(await textOf(page, '#capture-banner'), /checkout.*499 Hz/);
  assert.ok(await ui.shareOf('handle_request') > 50);
  const folded = await ui.download('.folded');
  assert.equal(folded.name, 'capture-cpu.folded');
  assert.doesNotMatch(String(folded.content), /reduce_hot_key/);
  await ui.click('#tab-threads');
  assert.equal(await textOf(page, '#threads-0 .clipped'), 'checkout');
  await ui.click('#tab-findings');
  assert.match(await textOf(page, '#times'), /checkout/);
  await ui.click('#tab-captures');
  await ui.click('.capture ::-p-text(Delete)');
  await page.waitForSelector('.capture', {hidden: true});
});
