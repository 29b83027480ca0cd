// What the UI says when it has nothing to show.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {textOf, textsOf} from '../../browser.js';
import {eventually, freePorts, startAgent} from '../../connect/agent.js';
import {openUi} from '../driver.js';
import {browser, page, proxy, start, ui, uiTest} from '../stories_agent.js';

uiTest('says what is wrong with a question, or why its answer is empty', async () => {
  for (const [view, expected] of [
    [{selector: '{process=checkout}'}, /needs a value in quotes/],
    [{from: 'yesterday'}, /"yesterday" is not a time/],
    [{from: '2020-01-01T00:00:00Z', to: '2020-01-02T00:00:00Z'}, /No history in this range/],
    [{view: 'flame', type: 'alloc'}, /Allocations were not recorded/],
    [{view: 'flame', selector: '{process="none"}'}, /selector matched nothing/],
    [{view: 'flame', capture: 'gone'}, /That is not there/],
  ]) {
    await ui.visit({from: '', to: '', ...view});
    assert.match(await textOf(page, '#stage .message:not([hidden])'), expected);
    if (view.selector?.includes('checkout')) assert.equal(await page.$('#plot path'), null);
  }
});

uiTest('Compare says that allocations were not recorded, and keeps its controls', async () => {
  await ui.visit({view: 'compare', selector: '{process="checkout"}'});
  await ui.click('#types ::-p-text(Allocations)');
  assert.match(await textOf(page, '#stage .message:not([hidden])'), /^Allocations were not recorded/);
  await ui.click('#types ::-p-text(CPU)');
  assert.match(await textOf(page, '#changes'), /encode_reply/);
});

uiTest('Compare says that nothing came before the history, and keeps its controls', async () => {
  await ui.visit({view: 'compare', before_from: start - 7200, before_to: start - 3600});
  assert.match(await textOf(page, '#stage .message:not([hidden])'), /^Nothing to compare.*nothing was recorded [^TZ]*$/);
  assert.deepEqual(await textsOf(page, '#types button'), ['CPU', 'Off-CPU', 'Wall', 'Allocations']);
  assert.ok(await (await page.$('#before-range')).isVisible());
});

test('the first page of a new agent grows with its history', async () => {
  const young = await startAgent((await freePorts(1))[0], ['--window', '1s']);
  try {
    const tab = await openUi(browser, young.url);
    await tab.visit();
    await tab.page.waitForSelector('#trust');
    const first = await textOf(tab.page, '#trust');
    await eventually(async () => await textOf(tab.page, '#trust') !== first);
    await tab.page.close();
  } finally {
    await young.stop();
  }
});

test('tells of no history yet, of a silent peer, and of an agent that is away', async () => {
  const [port] = await freePorts(1);
  const peer = new URL(proxy.url).origin;  // Without the prefix, it answers 404.
  const young = await startAgent(port, ['--window', '5m', '--peers', peer]);
  const tab = await openUi(browser, young.url);
  const other = tab.page;
  try {
    await tab.visit();
    assert.match(await textOf(other, '#message'), /No history yet/);
    assert.ok((await textOf(other, '#missing-peers')).includes(peer));
  } finally {
    await young.stop();
  }
  await other.waitForSelector('#message ::-p-text(The agent does not answer)');
  await other.close();
});
