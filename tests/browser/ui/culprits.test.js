// From waits to their culprits, in real recordings: a file's page, the agent's history, and a capture.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {pathToFileURL} from 'node:url';
import {PHONE, launchBrowser, point, press, takeScreenshots, textOf, textsOf, viewKey} from '../browser.js';
import {eventually, freePorts, run, startAgent} from '../connect/agent.js';
import {dragOnLane, lanePoint, partOf, pointAtLane, stateOnLane} from '../lane_driver.js';
import {layoutFaults} from '../layout.js';
import {now, openUi} from './driver.js';

let browser, agent, ui, page;
let stalledAt, capture;

const ask = async (route, options) => (await fetch(`${agent.url}/api/v1/${route}`, options)).json();

async function everflame(...args) {
  const {status, out, err} = await run('everflame', args).ended;
  assert.equal(status, 0, err);
  return out;
}

/** Opens the page of a workload. */
async function withRecording(command, steps) {
  const [file, html] = ['pb.gz', 'html'].map((ending) => join(browser.folder, `${command}.${ending}`));
  await everflame('record', '-e', 'wall', '-o', file, '-o', html, '--', ...command.split(' '));
  const {page: own, problems} = await browser.open(pathToFileURL(html).href);
  await steps(own, file);
  await takeScreenshots(own, command);
  assert.deepEqual(problems, []);
  await own.close();
}

/** The share of the graph, in percent, that is in or under a function. */
async function shareOf(tab, name) {
  await tab.locator('#search').fill(`^${name}$`);
  return Number(/([\d.]+)%/.exec(await textOf(tab, '#matched'))?.[1] ?? 0);
}

before(async () => {
  browser = await launchBrowser();
  agent = await startAgent((await freePorts(1))[0], ['--window', '2s', '--exclude', '{process="everflame"}']);
  agent.launch('stories hiccup & catalog=$!; RUN_SECONDS=3600 culprits server_sleeps &');
  await eventually(async () => (await ask('targets')).targets.some(({process}) => process === 'catalog'));
  const {id} = await ask('captures', {method: 'POST', headers: {'Content-Type': 'application/json'},
    body: JSON.stringify({duration: '8s', events: 'cpu,offcpu'})});
  capture = id;
  await sleep(4000);
  agent.launch('kill -USR1 $catalog');
  stalledAt = Number((await agent.awaitText(/rebuilding_at ([\d.]+)/))[1]);
  await eventually(async () => Date.parse((await ask('targets')).to) / 1000 > stalledAt + 6);
  await eventually(async () => (await ask(`captures/${id}`)).status === 'done');
  agent.launch('kill $catalog; kill %2');
  ui = await openUi(browser, agent.url, {from: stalledAt - 30, to: now()});
  ({page} = ui);
});

after(async () => {
  await browser?.close();
  await agent?.stop();
});

test('a page leads from a finding along the chain of holders', () => withRecording('culprits holder_waits', async (tab) => {
  await press(tab, '3');
  const card = '.finding:first-child';
  assert.deepEqual(await textsOf(tab, `${card} .holder strong`), ['refresher', 'flusher']);
  assert.match((await textsOf(tab, `${card} .holder .legend`)).join(), /^Lock [\d.]+ s.*,Sleep/);
  await takeScreenshots(tab, 'chain of holders');
  await (await tab.$$(`${card} .holder button`))[1].click();
  assert.ok(await shareOf(tab, 'flush_journal') > 90);
}));

test('a page leads from a wait to the holder, not to the decoy', () => withRecording('culprits holder_sleeps', async (tab) => {
  await tab.click('#types ::-p-text(Off-CPU)');
  assert.match(await textOf(tab, '#waits .row'), /Locklook_up/);
  await takeScreenshots(tab, 'waits of a recording');
  await tab.click('#waits button');
  assert.ok(await shareOf(tab, 'refresh_cache') > 80);
  assert.ok(await shareOf(tab, 'refresh_privately') < 5);
  assert.equal(await textOf(tab, '.lane-names > div'), 'refresher');
}));

test('a page names the threads of a deadlock, and leads from a wait to the lock\'s owner', () => withRecording('locks deadlocked 2.5', async (tab) => {
  await press(tab, '3');
  assert.equal(await textOf(tab, '.finding .badge'), 'Deadlock');
  assert.ok((await textsOf(tab, '.cause-facts dd')).includes('ring-a, ring-b, ring-c'));
  await takeScreenshots(tab, 'deadlock');
  await tab.type('#lane-search', 'ring-a');
  assert.match(await pointAtLane(tab, 'ring-a', 0.5), /Held byring-b/);
  await tab.mouse.click(...await lanePoint(tab, 'ring-a', 0.5));
  assert.match(await point(tab, 2, 0.5), /^ring-b .*\(100\.0%\)/);
}));

test('a page tells a function\'s lines apart', () => withRecording('two_lines 1500 500', async (tab) => {
  await tab.click('#types ::-p-text(CPU)');
  await tab.click('#table');
  await tab.click('#functions-0');
  const source = readFileSync(new URL('../../workloads/symbols/two_lines.c', import.meta.url), 'utf8').split('\n');
  const lines = await textsOf(tab, '[aria-label=Lines] p .name');
  for (const loop of ['first', 'second']) {
    const number = source.findIndex((line) => line.includes(`while (${loop}--`)) + 1;
    assert.ok(lines.some((line) => line.endsWith(`two_lines.c:${number}`)), String(lines));
  }
}));

test('a range in a page has the amounts that --from and --to give', () => withRecording('culprits server_computes', async (tab, file) => {
  await dragOnLane(tab, 'client', 0.2, 0.45);
  const [from, to] = (await partOf(tab)).map((seconds) => `${Math.round(1000 * seconds)}ms`);
  const cut = join(browser.folder, 'cut.html');
  await everflame('convert', file, '--from', from, '--to', to, '-o', cut);
  const amountsOf = async (each) => (await textsOf(each, '#types small'))
      .filter((text) => text.endsWith('s')).map((text) => parseFloat(text) / (text.endsWith(' ms') ? 1000 : 1));
  const shown = await amountsOf(tab);
  const other = (await browser.open(pathToFileURL(cut).href)).page;
  const expected = await amountsOf(other);
  await other.close();
  assert.equal(shown.length, 5);
  // They are shown with three digits, of which the last may be rounded either way.
  shown.forEach((amount, type) => assert.ok(Math.abs(amount - expected[type]) <= 0.011 * amount, `${shown} against ${expected}`));
}));

test('a wait leads out of the target, to the server', ({name}) => ui.check(name, async () => {
  await ui.visit({selector: '{process="client"}', view: 'flame', type: 'offcpu'});
  assert.match(await textOf(page, '#waits .row'), /Networkask_serverwoken by server/);
  await ui.click('#waits button');
  assert.ok(await ui.shareOf('run_query') > 90);
  assert.match(String((await ui.download('.folded')).content), /serve;run_query/);
  await ui.click('.chip ::-p-text(ask_server)');
  assert.ok(await ui.shareOf('ask_server') > 90);

  await ui.visit({selector: '{process="client"}'});
  await ui.click('.holder button');
  assert.ok(await ui.shareOf('run_query') > 90);
}));

test('a mark on the timeline leads to its stall, and that to its culprit', ({name}) => ui.check(name, async () => {
  await ui.visit({view: 'flame'});
  await takeScreenshots(page, 'marks');
  await ui.click('#stalls button[title*=search_index]');
  const [from, to] = [await viewKey(page, 'from'), await viewKey(page, 'to')].map(Number);
  assert.ok(from < stalledAt && stalledAt < to && to - from < 13, `${stalledAt} in ${from} to ${to}`);
  const card = '.finding:has(.moment):has([title=search_index])';
  assert.equal(await textOf(page, `${card} .badge`), 'Stall');
  await takeScreenshots(page, 'stall');
  await ui.click(`${card} .holder button`);
  assert.ok(await ui.shareOf('rebuild_index') > 50);
}));

test('a capture has lanes, findings of a range, and a stall\'s moment', ({name}) => ui.check(name, async () => {
  await ui.visit({capture});
  assert.match(await textOf(page, '.finding:has(.moment) h3'), /^At [\d.]+\ss, thread/);
  await ui.click('.finding:has([title=search_index]) .moment');
  const [from, to] = await partOf(page);
  assert.ok(to - from > 0.25 && to - from < 1, page.url());
  await page.type('#lane-search', 'searcher');
  await ui.click('#zoom-part');
  assert.equal(await stateOnLane(page, 'searcher-0', 0.5), 'Lock');
  assert.match(await pointAtLane(page, 'searcher-0', 0.5), /Lock[\d.]+ m?s, from.*Insearch_index.*Woken by/);
  await page.mouse.click(...await lanePoint(page, 'searcher-0', 0.5));
  await ui.settled();
  assert.ok(await ui.shareOf('rebuild_index') > 80);
  await takeScreenshots(page, 'culprit in a capture');

  await ui.visit({capture, part: `0-${from - 0.1}`});
  assert.equal(await page.$('.holder + .stack [title=rebuild_index]'), null);
  assert.ok(Math.abs(parseFloat(await textOf(page, '#trust p')) - (from - 0.1)) < 0.01);
  await ui.click('#capture-banner button');
  assert.equal(await partOf(page), undefined);
  assert.ok(await page.$('#lanes[hidden]'));
}));

test('marks, holders and a capture\'s lanes fit a phone', ({name}) => ui.check(name, async () => {
  await page.setViewport(PHONE);
  const views = {marks: {}, waits: {view: 'flame', type: 'wall'}, lanes: {capture, part: '1-3', view: 'flame', type: 'wall'}};
  for (const [title, view] of Object.entries(views)) {
    await ui.visit(view);
    await page.evaluate(() => scrollTo(0, 0));
    await takeScreenshots(page, `phone culprits ${title}`);
    assert.deepEqual(await layoutFaults(page), [], title);
  }
}));
