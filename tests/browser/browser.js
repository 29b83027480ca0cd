// Opens the pages of $EVERFLAME in a real Chromium.
import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';
import puppeteer from 'puppeteer-core';

const everflame =
    process.env.EVERFLAME ?? fileURLToPath(new URL('../../build/everflame', import.meta.url));

// The tests' folders are root's, under sudo too.
delete process.env.SUDO_UID;

export async function launchBrowser() {
  const folder = mkdtempSync(join(tmpdir(), 'everflame-browser-'));
  const browser = await puppeteer.launch({
    executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
    userDataDir: join(folder, 'chromium'),
    pipe: true,
    timeout: 120_000,
    defaultViewport: {width: 1280, height: 720},
    args: [...(process.getuid() === 0 ? ['--no-sandbox'] : []), '--disable-gpu', '--disable-quic',
      '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
    downloadBehavior: {policy: 'allow', downloadPath: folder},
  });
  let count = 0;

  /** `problems` gathers errors, dialogs, and requests for anything that does not start with `home`. */
  async function newPage(home) {
    const page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => {
      // An agent's refusals are logged too, and the UI is meant to meet them.
      if (message.type() === 'error' && !message.text().startsWith('Failed to load')) problems.push(message.text());
    });
    page.on('dialog', (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on('request', (request) => {
      if (!request.url().startsWith(home) && !request.url().startsWith('data:')) problems.push(request.url());
    });
    return {page, problems};
  }

  /** Runs a command of Everflame that makes a page of some profiles, and returns the page's URL. */
  function render(command, ...profiles) {
    const inputs = profiles.map((profile) => {
      const input = join(folder, `profile-${++count}`);
      writeFileSync(input, profile);
      return input;
    });
    execFileSync(everflame, [command, ...inputs, '-o', `${inputs[0]}.html`], {stdio: 'pipe'});
    return pathToFileURL(`${inputs[0]}.html`).href;
  }

  return {
    folder,  // Where downloads go.
    newPage,
    render,
    async open(url, viewport) {
      const opened = await newPage(url);
      if (viewport) await opened.page.setViewport(viewport);
      await opened.page.goto(url);
      await opened.page.waitForSelector('#graph canvas[width], #empty:not([hidden])');
      return opened;
    },
    async close() {
      await browser.close();
      rmSync(folder, {recursive: true, force: true, maxRetries: 5});
    },
  };
}

export const PHONE = {width: 390, height: 780, isMobile: true, hasTouch: true};

/** With SCREENSHOTS=FOLDER, saves the page there, light and dark. */
export async function takeScreenshots(page, name) {
  for (const value of process.env.SCREENSHOTS ? ['dark', 'light'] : []) {
    await page.evaluate(() => localStorage.removeItem('everflame.theme'));  // A test may have chosen one.
    await page.emulateMediaFeatures([{name: 'prefers-color-scheme', value}]);
    await page.waitForSelector(`html[data-theme=${value}]`);
    await page.screenshot({path: join(process.env.SCREENSHOTS, `${name.replace(/\W+/g, '-')}-${value}.png`)});
  }
}

export const textOf = (page, selector) => page.$eval(selector, (element) => element.textContent);

export const textsOf = (page, selector) =>
  page.$$eval(selector, (elements) => elements.map((element) => element.textContent));

/** A key of the view. The page is asked, since `page.url()` learns of a change later. */
export const viewKey = (page, key) => page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), key);

const ROW_HEIGHT = 20;

/** Moves the pointer to a row of the graph, at a share of the width, and returns the status line. */
export async function point(page, row, share) {
  const {x, y, width} = await (await page.$('#graph canvas')).boundingBox();
  await page.mouse.move(x + share * width, y + (row + 0.5) * ROW_HEIGHT);
  return textOf(page, '#status');
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return page.$eval('body', (body) => body.querySelector('#status')?.textContent);
}

/** Red, green, blue and alpha. */
export function pixelAt(page, row, share) {
  return page.$eval('#graph canvas', (canvas, y, x) =>
    [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data].join(),
  row * ROW_HEIGHT + 2, share);
}
