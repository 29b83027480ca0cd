// The agent's UI at a width of 390 px, by touch alone.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {PHONE, takeScreenshots, textOf, viewKey} from '../../browser.js';
import {layoutFaults} from '../../layout.js';
import {target} from '../driver.js';
import {enterToken, openTab, proxy} from '../stories_agent.js';

test('every view fits a phone, and is reached by touch', async () => {
  const tab = await openTab();
  const {page} = tab;
  await page.setViewport(PHONE);
  await page.goto(proxy.url);
  await enterToken(tab);
  const inspect = async (name) => {
    await tab.settled();
    await takeScreenshots(page, `phone ${name}`);
    assert.deepEqual(await layoutFaults(page), [], name);
  };
  const tap = async (selector, name) => {
    await (await page.waitForSelector(selector)).tap();
    await inspect(name);
  };
  await tab.check('phone', async () => {
    await tab.visit({from: '', to: ''});
    await inspect('first page');
    await tab.visit();
    await tap('#target-toggle', 'targets');
    await tap(target('ledger'), 'findings');
    await tap('.finding button', 'evidence');
    assert.ok(await (await page.$('#graph')).isIntersectingViewport({threshold: 0.99}));
    await tap('#graph canvas', 'zoom');
    assert.ok(await viewKey(page, 'zoom'));
    await tap('#table', 'functions');
    await tap('#functions-0', 'callers');
    await tap('#tab-threads', 'threads');
    await tap('#tab-captures', 'captures');
    await tab.visit({view: 'compare', selector: '{process="checkout"}'});
    await inspect('compare');

    await page.evaluate(() => scrollTo(0, 0));
    const {x, y, width} = await (await page.$('#plot')).boundingBox();
    const finger = await page.touchscreen.touchStart(x + 0.6 * width, y + 30);
    for (const share of [0.7, 0.8, 0.9]) await finger.move(x + share * width, y + 30);
    await sleep(200);  // Or the next tap would only stop the fling.
    await finger.end();
    await page.waitForSelector('#clear-range:not([hidden])');
    await inspect('dragged');
    assert.match(await textOf(page, '#total'), /→/);
    for (const button of ['#download', '#copy-link', '#before-range']) {
      await tap(button, button);
      await page.tap('dialog .close');
      await page.waitForSelector('dialog', {hidden: true});
    }
  });
  await page.close();
});
