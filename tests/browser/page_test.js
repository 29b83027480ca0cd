// The set-up of tests of the HTML page.
import assert from 'node:assert/strict';
import {after, before, test} from 'node:test';
import {launchBrowser, takeScreenshots} from './browser.js';

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

/** A test of the page of a profile, or of two compared. It must raise no error and make no request. */
export function pageTest(name, profile, check, viewport) {
  test(name, async () => {
    const {page, problems} = await browser.open(
        Array.isArray(profile) ? browser.render('diff', ...profile) : browser.render('convert', profile), viewport);
    await check(page);
    await takeScreenshots(page, name);
    assert.deepEqual(problems, []);
    await page.close();
  });
}
