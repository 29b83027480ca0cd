// The token, and the page's policy.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {test} from 'node:test';
import {press} from '../../browser.js';
import {TOKEN, agent, enterToken, openTab, proxy, tokenFile} from '../stories_agent.js';

test('asks for the token, and keeps it out of every URL', async () => {
  const {page} = await openTab();
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  await page.goto(proxy.url);
  await page.locator('#token').fill('wrong');
  await press(page, 'Enter');
  await page.waitForSelector('dialog ::-p-text(That token was refused)');
  await press(page, 'Escape');
  await page.locator('#message ::-p-text(Enter the token)').click();
  await page.locator('#token').fill(TOKEN);
  await press(page, 'Enter');
  await page.waitForSelector('#findings');
  await page.reload();
  await page.waitForSelector('#findings');
  assert.deepEqual([page.url(), ...urls].filter((url) => url.includes(TOKEN)), []);
  await page.close();
});

test('a token that was replaced can be entered, also after the question was dismissed', async () => {
  const tab = await openTab();
  await tab.page.goto(proxy.url);
  await enterToken(tab);
  await tab.visit();
  writeFileSync(tokenFile, 'the-next-token');
  try {
    await tab.page.click('#tab-captures');
    await tab.page.locator('dialog .close').click();
    await tab.page.locator('#stage ::-p-text(Enter the token)').click();
    await enterToken(tab, 'the-next-token');
    await tab.page.waitForSelector('::-p-text(No captures yet)');
  } finally {
    writeFileSync(tokenFile, TOKEN);
  }
  await tab.page.close();
});

test('the page needs no token, has a strict policy, and is sent once', async () => {
  const {headers, status} = await fetch(agent.url);
  assert.equal(status, 200);
  assert.match(headers.get('Content-Security-Policy'), /^default-src 'none'; script-src 'sha256-[^']+';/);
  assert.equal((await fetch(agent.url, {headers: {'If-None-Match': headers.get('ETag')}})).status, 304);
});
