// Back, links, and the time that they stand for.
import assert from 'node:assert/strict';
import {press, textOf, textsOf} from '../../browser.js';
import {eventually} from '../../connect/agent.js';
import {now, target} from '../driver.js';
import {askForTargets, holdAnswers, page, start, ui, uiTest} from '../stories_agent.js';

// Its wall time grows by a second each second.
const GROWING = {selector: '{process="sleep"}', view: 'flame', type: 'wall', from: '', to: ''};

const valueOf = (selector) => page.$eval(selector, ({value}) => value);

async function awaitMoreHistory() {
  const later = now() + 1;
  await eventually(async () => Date.parse((await askForTargets()).to) / 1000 > later);
}

uiTest('reload restores the view, and Back undoes the search and then the zoom', async () => {
  await ui.visit({view: 'flame', selector: '{process="checkout"}'});
  await press(page, 'l', 'ArrowLeft', 'ArrowLeft');
  await ui.settled();
  const whole = await textOf(page, '#status');
  await page.focus('#graph');
  const zoomed = await press(page, 'ArrowDown', 'ArrowDown', 'Enter');
  await press(page, '/', 'e', 'n', 'c');
  const shown = await textsOf(page, '#status, #matched, .band.after');
  assert.match(shown.join(), /Matched.*in the zoom/);
  await page.reload();
  await ui.settled();
  assert.deepEqual(await textsOf(page, '#status, #matched, .band.after'), shown);
  await ui.back();
  assert.deepEqual(await textsOf(page, '#status, #matched'), [zoomed, '']);
  await ui.back();
  assert.equal(await textOf(page, '#status'), whole);
});

uiTest('Back brings the same numbers, though the range follows the clock', async () => {
  await ui.visit(GROWING);
  const shown = await textOf(page, '#status');
  await awaitMoreHistory();
  await ui.click(target('logger'));
  await ui.back();
  assert.equal(await textOf(page, '#status'), shown);
  await ui.click('#refresh');
  assert.notEqual(await textOf(page, '#status'), shown);
});

uiTest('a copied link shows the same numbers later', async () => {
  await ui.visit(GROWING);
  const shown = await textOf(page, '#status');
  await ui.click('#copy-link');
  const link = await valueOf('#link');
  await press(page, 'Escape');
  await awaitMoreHistory();
  await page.goto(link);
  await ui.settled();
  await page.reload();
  await ui.settled();
  assert.equal(await textOf(page, '#status'), shown);
});

uiTest('Clear returns from a dragged range to the one that follows the clock', async () => {
  await ui.visit({from: 'now-15m', to: ''});
  await ui.drag(0.2, 0.6);
  await ui.drag(0.3, 0.5);
  assert.equal(await valueOf('#range'), 'shown');
  await ui.click('#clear-range');
  assert.equal(await valueOf('#range'), 'now-15m');
});

uiTest('seven days of a young agent begin when it did', async () => {
  await ui.visit({...GROWING, from: 'now-168h'});
  const [, clock] = /^(?:\S+ )?(\d\d:\d\d:\d\d)/.exec((await ui.pointAtTime(0.001)).text);
  const began = Date.parse((await askForTargets()).from);
  assert.equal(clock, new Date(began).toTimeString().slice(0, 8));
  assert.ok(Math.abs((await ui.pointAtTime(0.9)).threads - 1) < 0.2);
  assert.match(await textOf(page, '#recorded'), /^[\d.]+ s recorded$/);
});

uiTest('the page says how old it is', async () => {
  await ui.visit(GROWING);
  const age = async () => Number(/^(\d+) s old$/.exec(await textOf(page, '#age'))[1]);
  const first = await age();
  await eventually(async () => await age() > first);
  await ui.visit({from: start, to: start + 2});
  assert.ok(await (await page.$('#age')).isHidden());
});

uiTest('Escape takes back a selector that was not applied', async () => {
  await ui.visit({selector: '{process="bank"}'});
  await page.type('#selector', 'half a thought');
  await press(page, 'Escape');
  assert.equal(await valueOf('#selector'), '{process="bank"}');
});

uiTest('a blank after a filter changes nothing', async () => {
  await ui.visit({view: 'threads'});
  await page.type('#thread-search', 'task-137 ');
  assert.deepEqual(await textsOf(page, '#threads .name .parts'), ['task-137']);
  await page.type('#target-search', 'ledger ');
  assert.equal(await textOf(page, '#targets-1 .clipped'), 'ledger');
  await press(page, 'Escape');
});

uiTest('a range that ends before it starts is not taken', async () => {
  await ui.visit();
  const url = page.url();
  await page.select('#range', 'custom');
  await page.$eval('dialog input', (from) => from.value = '2099-01-01T00:00:00');
  await page.click('dialog .primary');
  assert.ok(await (await page.$('dialog ::-p-text(From must be earlier than To)')).isVisible());
  assert.equal(page.url(), url);
  await press(page, 'Escape');
});

uiTest('a late answer does not replace a newer one', async () => {
  await ui.visit({view: 'threads'});
  const release = holdAnswers('ledger');
  await page.locator(target('ledger')).click();
  await ui.click(target('stream'));
  release();
  await page.waitForNetworkIdle({idleTime: 200});
  assert.match(await textOf(page, '#thread-count'), /of 201 threads/);
});
