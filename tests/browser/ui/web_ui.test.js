// Drives the web UI in Chromium, against an agent that has a token and has watched stories.c.
import assert from 'node:assert/strict';
import {existsSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {pathToFileURL} from 'node:url';
import {gunzipSync} from 'node:zlib';
import {launchBrowser, press, textOf, textsOf} from '../browser.js';
import {eventually, freePorts, startAgent} from '../connect/agent.js';
import {startProxy} from './proxy.js';

const TOKEN = 'the-token-of-this-test';
const PHASE_SECONDS = 5;

let browser, agent, proxy, page, problems;
let start, released, end, lastWindowEnd;  // Unix seconds.

const now = () => Date.now() / 1000;

async function askForTargets() {
  return (await fetch(`${agent.url}/api/v1/targets`, {headers: {Authorization: `Bearer ${TOKEN}`}})).json();
}

/** Lasts until the server has done some work, so that a comparison has its samples on a busy machine too. */
const awaitPhase = (pattern) => Promise.all([sleep(1000 * PHASE_SECONDS), agent.awaitText(pattern)]);

before(async () => {
  browser = await launchBrowser();
  const tokenFile = join(browser.folder, 'token');
  writeFileSync(tokenFile, TOKEN);
  agent = await startAgent((await freePorts(1))[0], ['--token-file', tokenFile, '--window', '1s', '-F', '499',
    '--exclude', '{process="everflame"}']);
  proxy = await startProxy(agent.url);
  agent.launch('stories slow-job & job=$!; stories pinned & pool=$!; stories server & server=$!');
  agent.launch("(printf '<img src=y>\\033[m' >/proc/self/comm; sleep 1h; :) &");
  await eventually(async () => (await askForTargets()).targets.some(({threads}) => threads === 201));
  start = Math.ceil(now());
  await awaitPhase(/served by the old/);
  agent.launch('kill -USR1 $server');
  released = now();
  await awaitPhase(/served by the new/);
  end = Math.floor(now());
  await sleep(1000);  // The window that holds the end counts whole.
  agent.launch('kill $job $pool $server');
  await eventually(async () => {
    lastWindowEnd = Date.parse((await askForTargets()).to) / 1000;
    return lastWindowEnd >= end;
  });
  ({page, problems} = await browser.newPage(proxy.url));
});

after(async () => {
  await browser?.close();
  proxy?.stop();
  await agent?.stop();
});

const settled = (of = page) => of.waitForSelector('#stage[aria-busy=false]');

async function click(selector) {
  await page.locator(selector).click();
  await settled();
}

/** By process, since under systemd all of this test would be one service. */
async function visit(view = {}) {
  await page.goto(`${proxy.url}#${new URLSearchParams({from: start, to: end, targets: 'processes', ...view})}`);
  await settled();
  await page.waitForSelector('#targets-1');
}

const target = (name) => `#targets .row:has([title="${name}"])`;

/** The share of the graph, in percent, that is in or under a function. */
async function shareOf(name) {
  await page.locator('#search').fill(name);
  await settled();
  const matched = await textOf(page, '#matched');
  await press(page, 'Escape');
  return Number(/([\d.]+)%/.exec(matched)?.[1] ?? 0);
}

async function takeScreenshots(stem) {
  for (const value of ['dark', 'light']) {
    await page.emulateMediaFeatures([{name: 'prefers-color-scheme', value}]);
    await page.waitForSelector(`html[data-theme=${value}]`);
    await page.screenshot({path: `${stem}-${value}.png`});
  }
}

/** No step may raise an error, break the page's policy or ask another server. */
function uiTest(name, steps) {
  test(name, async () => {
    await page.bringToFront();  // A test that failed may have left another tab open.
    await steps();
    if (process.env.SCREENSHOTS) await takeScreenshots(join(process.env.SCREENSHOTS, name.replace(/\W+/g, '-')));
    assert.deepEqual(problems.splice(0), []);
  });
}

uiTest('asks for the token, and keeps it out of every URL', async () => {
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
});

uiTest('a slow job: two clicks lead to the lock', async () => {
  await visit();
  await click(target('ledger'));
  assert.equal(await textOf(page, '.finding .badge'), 'Contended lock');
  assert.ok(await page.$('#plot path.state-lock'));
  await click('.finding button');
  assert.ok(await shareOf('append_to_ledger') > 90);
});

uiTest('one thread of 200: two clicks lead to its graph', async () => {
  await visit({selector: '{process="stream"}'});
  await click('#tab-threads');
  assert.match(await textOf(page, '#thread-count'), /^\d\d? of 201 threads/);
  assert.match(await textOf(page, '#threads-0 .name'), /^task-137\d+(pinned|starved)$/);
  assert.equal(await page.$('#plot path.state-sleep'), null);
  await click('#threads-0');
  assert.match(await textOf(page, '#chips'), /thread=task-137/);
  assert.ok(await shareOf('reduce_hot_key') > 90);
});

uiTest('a slower release: a drag and a click name the function', async () => {
  await visit({selector: '{process="checkout"}'});
  const {x, y, width} = await (await page.$('#plot')).boundingBox();
  await page.mouse.move(x + width * (released - start) / (end - start), y + 40);
  await page.mouse.down();
  await page.mouse.move(x + width + 5, y + 40);
  await page.mouse.up();
  await click('#tab-compare');
  assert.deepEqual(await textsOf(page, '.band'), ['Before', 'After']);
  const changes = await textsOf(page, '#changes .row');
  assert.match(changes[0], /^encode_reply.*\+/);
  assert.match(changes.find((change) => change.startsWith('check_legacy_cache')), /−/);
  assert.ok(await shareOf('check_legacy_cache') > 5);
});

uiTest('the timeline has no spike where a window overhangs the range', async () => {
  await visit({selector: '{process="sleep"}', from: lastWindowEnd - 4.4, to: lastWindowEnd - 0.4});
  const {x, y, width} = await (await page.$('#plot')).boundingBox();
  for (const offset of [2, width - 2]) {
    await page.mouse.move(x + offset, y + 40);
    const threads = (await textsOf(page, '#timeline td')).reduce((sum, text) => sum + (Number(text) || 0), 0);
    assert.ok(Math.abs(threads - 1) < 0.2, `${threads} threads`);
  }
});

uiTest('reload and Back restore the range, the zoom and the search', async () => {
  await visit({view: 'flame', selector: '{process="checkout"}'});
  await press(page, 'l', 'ArrowLeft', 'ArrowLeft');
  await settled();
  const whole = await textOf(page, '#status');
  await page.focus('#graph');
  await press(page, 'ArrowDown', 'ArrowDown', 'Enter', '/', 'e', 'n', 'c');
  const shown = await textsOf(page, '#status, #matched, .band.after');
  assert.match(shown.join(), /Matched.*in the zoom/);
  await page.reload();
  await settled();
  assert.deepEqual(await textsOf(page, '#status, #matched, .band.after'), shown);
  await page.goBack();
  await settled();
  assert.equal(await textOf(page, '#status'), whole);
});

uiTest('a name that is markup and an escape stays text', async () => {
  await visit({view: 'threads'});
  await page.type('#target-search', '<img');
  assert.equal(await textOf(page, '#targets-1 .clipped'), '<img src=y>\\x1b[m');
  await page.type('#thread-search', '<img src=x');
  assert.equal(await textOf(page, '#threads-0 .clipped'), '<img src=x>\\x1b[2J');
  await click('#threads-0');
  assert.equal(await textOf(page, '#chips .clipped'), '<img src=x>\\x1b[2J');
  assert.ok(await shareOf('run_task') > 90);
  assert.equal(await page.$('img'), null);
  await page.focus('#target-search');
  await press(page, 'Escape');
});

uiTest('a late answer does not replace a newer one', async () => {
  await visit({view: 'threads'});
  let release;
  const held = new Promise((resolve) => release = resolve);
  proxy.hold = (path) => path.includes('ledger') && held;
  await page.locator(target('ledger')).click();
  await click(target('stream'));
  release();
  await page.waitForNetworkIdle({idleTime: 200});
  assert.match(await textOf(page, '#thread-count'), /of 201 threads/);
});

uiTest('downloads work with the token, and the page has the same views', async () => {
  await visit({view: 'flame', selector: '{process="ledger"}', type: 'wall'});
  for (const file of ['profile.folded', 'profile.pb.gz', 'profile.speedscope.json', 'report.txt', 'report.json',
    'profile.html']) {
    await click('#download');
    await click(`#downloads ::-p-text(${file})`);
    await page.waitForSelector('dialog', {hidden: true});
    const path = join(browser.folder, file);
    await eventually(() => existsSync(path) && readFileSync(path).length > 0);
    assert.match(String(file.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path)), /append_to_ledger/);
  }
  const mailed = await browser.open(pathToFileURL(join(browser.folder, 'profile.html')).href);
  await mailed.page.click('#tab-threads');
  assert.match(await textOf(mailed.page, '#threads'), /writer-7/);
  await mailed.page.click('#tab-findings');
  await mailed.page.click('.finding button');
  await mailed.page.type('#search', 'append_to_ledger');
  assert.match(await textOf(mailed.page, '#matched'), /\((100|9\d)\.\d%\)/);
  assert.deepEqual(mailed.problems, []);
  await mailed.page.close();
});

uiTest('a capture shows its progress, and opens in each view', async () => {
  agent.launch('stories server & server=$!');
  await visit({view: 'captures', selector: '{process="checkout"}'});
  await page.select('#capture-duration', '2s');
  await Promise.all([page.waitForSelector('.capture progress'), click('#start-capture')]);
  await click('.capture .open');
  agent.launch('kill $server');
  assert.match(await textOf(page, '#capture-banner'), /checkout.*499 Hz/);
  assert.ok(await shareOf('handle_request') > 50);
  await click('#tab-threads');
  assert.equal(await textOf(page, '#threads-0 .clipped'), 'checkout');
  await click('#tab-findings');
  assert.match(await textOf(page, '#times'), /checkout/);
  await click('#tab-captures');
  await click('.capture ::-p-text(Delete)');
  await page.waitForSelector('.capture', {hidden: true});
});

uiTest('says what is wrong with a question, or why its answer is empty', async () => {
  for (const [view, expected] of [
    [{selector: '{process=checkout}'}, /needs a value in quotes/],
    [{from: 'yesterday'}, /"yesterday" is not a time/],
    [{from: '2020-01-01T00:00:00Z', to: '2020-01-02T00:00:00Z'}, /No history in this range/],
    [{view: 'flame', type: 'alloc'}, /Allocations were not recorded/],
    [{view: 'flame', selector: '{process="none"}'}, /selector matched nothing/],
    [{view: 'flame', capture: 'gone'}, /That is not there/],
  ]) {
    await page.goto(`${proxy.url}#${new URLSearchParams(view)}`);
    await settled();
    assert.match(await textOf(page, '#stage .message:not([hidden])'), expected);
    if (view.selector?.includes('checkout')) assert.equal(await page.$('#plot path'), null);
  }
});

test('tells of no history yet, of a silent peer, and of an agent that is away', async () => {
  const [port] = await freePorts(1);
  const peer = new URL(proxy.url).origin;  // Without the prefix, it answers 404.
  const young = await startAgent(port, ['--window', '5m', '--peers', peer]);
  const {page: other} = await browser.newPage(young.url);
  try {
    await other.goto(young.url);
    await settled(other);
    assert.match(await textOf(other, '#message'), /No history yet/);
    assert.ok((await textOf(other, '#missing-peers')).includes(peer));
  } finally {
    await young.stop();
  }
  await other.waitForSelector('#message ::-p-text(The agent does not answer)');
});

test('the page needs no token, has a strict policy, and is sent once', async () => {
  const {headers, status} = await fetch(agent.url);
  assert.equal(status, 200);
  assert.match(headers.get('Content-Security-Policy'), /^default-src 'none'; script-src 'sha256-[^']+';/);
  assert.equal((await fetch(agent.url, {headers: {'If-None-Match': headers.get('ETag')}})).status, 304);
});
