// What a reader does in the web UI.
import assert from 'node:assert/strict';
import {readFileSync, readdirSync, rmSync} from 'node:fs';
import {join} from 'node:path';
import {pathToFileURL} from 'node:url';
import {takeScreenshots, textOf} from '../browser.js';
import {eventually} from '../connect/agent.js';

export const now = () => Date.now() / 1000;

export const target = (name) => `#targets .row:has([title="${name}"])`;

/** A tab with the UI of the agent at `url`. Each visit has the keys of `usualView`, unless it says otherwise. */
export async function openUi(browser, url, usualView = {}) {
  const {page, problems} = await browser.newPage(url);
  const ui = {
    page,
    settled: () => page.waitForSelector('#stage[aria-busy=false]'),

    async click(selector) {
      await page.locator(selector).click();
      await ui.settled();
    },

    async visit(view = {}) {
      await page.goto(`${url}#${new URLSearchParams({...usualView, ...view})}`);
      await ui.settled();
    },

    async back() {
      await page.goBack();
      await ui.settled();
    },

    /** Between two shares of the timeline's width. */
    async drag(from, to) {
      const {x, y, width} = await (await page.$('#plot')).boundingBox();
      await page.mouse.move(x + from * width, y + 40);
      await page.mouse.down();
      await page.mouse.move(x + to * width, y + 40);
      await page.mouse.up();
      await ui.settled();
    },

    /** What the timeline says of the moment at a share of its width. */
    async pointAtTime(share) {
      const {x, y, width} = await (await page.$('#plot')).boundingBox();
      await page.mouse.move(x + share * width, y + 40);
      const threads = await page.$$eval('#timeline td', (cells) => cells.reduce((sum, cell) => sum + (Number(cell.textContent) || 0), 0));
      return {threads, text: await textOf(page, '#timeline [role=tooltip]')};
    },

    /** The share of the graph, in percent, that is in or under a function. */
    async shareOf(name) {
      await page.locator('#search').fill(name);
      await ui.settled();
      const matched = await textOf(page, '#matched');
      await page.keyboard.press('Escape');
      return Number(/([\d.]+)%/.exec(matched)?.[1] ?? 0);
    },

    /** Saves the download whose name has that ending. */
    async download(ending) {
      const find = () => readdirSync(browser.folder).find((name) => name.endsWith(ending));
      while (find()) rmSync(join(browser.folder, find()));
      await page.locator('#download').click();
      await page.locator(`#downloads ::-p-text(${ending})`).click();
      await page.waitForSelector('dialog', {hidden: true});
      const name = await eventually(() => find() && readFileSync(join(browser.folder, find())).length > 0 && find());
      const path = join(browser.folder, name);
      return {name, url: pathToFileURL(path).href, content: readFileSync(path)};
    },

    /** No step may raise an error, break the page's policy or ask another server. */
    async check(name, steps) {
      await page.bringToFront();  // A test that failed may have left another tab open.
      await steps();
      await page.bringToFront();
      await takeScreenshots(page, name);
      assert.deepEqual(problems.splice(0), []);
    },
  };
  return ui;
}
