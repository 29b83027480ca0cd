// Opens the pages of $EVERFLAME in a real Chromium.
import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';
import puppeteer from 'puppeteer-core';

const everflame =
    process.env.EVERFLAME ?? fileURLToPath(new URL('../../build/everflame', import.meta.url));

export async function launchBrowser() {
  const folder = mkdtempSync(join(tmpdir(), 'everflame-browser-'));
  const browser = await puppeteer.launch({
    executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
    userDataDir: join(folder, 'chromium'),
    pipe: true,
    timeout: 120_000,
    defaultViewport: {width: 1280, height: 720},
    args: ['--no-sandbox', '--disable-gpu', '--disable-quic', '--no-first-run',
      '--disable-background-networking', '--disable-component-update', '--disable-sync'],
  });
  let count = 0;
  return {
    /** Converts a profile and opens it. `problems` gathers errors, dialogs and other requests. */
    async open(profile) {
      const input = join(folder, `profile-${++count}`);
      writeFileSync(input, profile);
      execFileSync(everflame, ['convert', input, '-o', `${input}.html`], {stdio: 'pipe'});
      const url = pathToFileURL(`${input}.html`).href;
      const page = await browser.newPage();
      const problems = [];
      page.on('pageerror', (error) => problems.push(error.message));
      page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
      page.on('dialog', (dialog) => problems.push(dialog.message()) && dialog.dismiss());
      page.on('request', (request) => {
        if (request.url() !== url && !request.url().startsWith('data:')) problems.push(request.url());
      });
      await page.goto(url);
      await page.waitForSelector('#graph canvas[width], #empty:not([hidden])');
      return {page, problems};
    },
    async close() {
      await browser.close();
      rmSync(folder, {recursive: true, force: true, maxRetries: 5});
    },
  };
}
