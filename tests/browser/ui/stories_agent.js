// The set-up that the tests of web_ui.test.js share: an agent that has a token and has watched
// stories.c, a proxy before it, and a tab that knows the token.
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {launchBrowser} from '../browser.js';
import {eventually, freePorts, startAgent} from '../connect/agent.js';
import {now, openUi} from './driver.js';
import {startProxy} from './proxy.js';

export const TOKEN = 'the-token-of-this-test';
const PHASE_SECONDS = 5;

export let browser, agent, proxy, tokenFile, ui, page;
export let start, released, end, lastWindowEnd;  // Unix seconds.

export async function askForTargets() {
  return (await fetch(`${agent.url}/api/v1/targets`, {headers: {Authorization: `Bearer ${TOKEN}`}})).json();
}

/** Lasts until the server has done some work, so that a comparison has its samples on a busy machine too. */
const awaitPhase = (pattern) => Promise.all([sleep(1000 * PHASE_SECONDS), agent.awaitText(pattern)]);

/** By process, since under systemd all of this test would be one service. */
export const openTab = () => openUi(browser, proxy.url, {from: start, to: end, targets: 'processes'});

export async function enterToken(tab, token = TOKEN) {
  await tab.page.locator('#token').fill(token);
  await tab.page.keyboard.press('Enter');
  await tab.page.waitForSelector('dialog', {hidden: true});
  await tab.settled();
}

before(async () => {
  browser = await launchBrowser();
  tokenFile = join(browser.folder, 'token');
  writeFileSync(tokenFile, TOKEN);
  agent = await startAgent((await freePorts(1))[0], ['--token-file', tokenFile, '--window', '1s', '-F', '499',
    '--exclude', '{process="everflame"}']);
  proxy = await startProxy(agent.url);
  agent.launch('stories slow-job & job=$!; stories pinned & pool=$!; stories server & server=$!');
  agent.launch('stories two-locks & bank=$!; stories full-pipe &');
  agent.launch("(printf '<img src=y>\\033[m' >/proc/self/comm; sleep 1h; :) &");
  await eventually(async () => (await askForTargets()).targets.some(({threads}) => threads === 201));
  start = Math.ceil(now());
  await awaitPhase(/served by the old/);
  agent.launch('kill -USR1 $server');
  released = now();
  await awaitPhase(/served by the new/);
  end = Math.floor(now());
  await sleep(1000);  // The window that holds the end counts whole.
  agent.launch('kill $job $pool $server $bank');
  await eventually(async () => {
    lastWindowEnd = Date.parse((await askForTargets()).to) / 1000;
    return lastWindowEnd >= end;
  });
  ui = await openTab();
  ({page} = ui);
  await page.goto(proxy.url);
  await enterToken(ui);
});

after(async () => {
  await browser?.close();
  proxy?.stop();
  await agent?.stop();
});

export function uiTest(name, steps) {
  test(name, () => ui.check(name, steps));
}

/** Holds back the answers whose paths have a text, until the function that this returns is called. */
export function holdAnswers(text) {
  let release;
  const held = new Promise((resolve) => release = resolve);
  proxy.hold = (path) => path.includes(text) && held;
  return release;
}
