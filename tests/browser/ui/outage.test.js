// Drives the web UI against two agents with one node name, of which one is away for a while.
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {launchBrowser, textOf, textsOf} from '../browser.js';
import {eventually, freePorts, startAgent} from '../connect/agent.js';
import {now, openUi, target} from './driver.js';

const PHASE_SECONDS = 4;

let browser, restarted, steady;
let alone, both;  // The tabs of the first agent, and of the second, whose peer it is.
let start, stopped, resumed, end;  // Unix seconds.

const targetsOf = (agent) => fetch(`${agent.url}/api/v1/targets?local=true`).then((answer) => answer.json(), () => ({}));
const historyEndOf = async (agent) => Date.parse((await targetsOf(agent)).to) / 1000;
const shareOfAxis = (time) => (time - start) / (end - start);

/** Both programs have the PID 2, each in its own namespace. */
async function startWithProgram(port, program, options) {
  const agent = await startAgent(port,
      ['--node-name', 'twin', '--exclude', '{process="everflame"}', ...options], `stories ${program} &`);
  await eventually(async () => (await targetsOf(agent)).targets.some(({process}) => process === program));
  return agent;
}

before(async () => {
  browser = await launchBrowser();
  const ports = await freePorts(2);
  restarted = await startWithProgram(ports[0], 'ticker', ['--window', '1s', '--data-dir', join(browser.folder, 'history')]);
  steady = await startWithProgram(ports[1], 'tocker', ['--window', '3s', '--peers', restarted.url]);
  start = Math.ceil(now());
  await sleep(1000 * PHASE_SECONDS);
  restarted.launch('kill $!; wait $!; echo the agent has ended');
  await restarted.awaitText(/the agent has ended/);
  stopped = now();
  await sleep(1000 * PHASE_SECONDS);
  resumed = now();
  restarted.launch('everflame agent "$@" &');
  const back = await eventually(async () => await historyEndOf(restarted) > resumed && now());
  end = Math.ceil(back) + PHASE_SECONDS - 1;
  await eventually(async () => await historyEndOf(restarted) >= end && await historyEndOf(steady) >= end);
  const view = {from: start, to: end, targets: 'processes'};
  alone = await openUi(browser, restarted.url, view);
  both = await openUi(browser, steady.url, view);
});

after(async () => {
  await restarted?.stop();  // First, since it writes into the browser's folder.
  await steady?.stop();
  await browser?.close();
});

/** Each program takes a tenth of a core. Over the whole range, the first would seem to take 0.07 at most. */
function assertTenth(share) {
  assert.ok(share >= 0.08 && share <= 0.12, `${share} of a core`);
}

test('a gap is drawn as a gap, and rates are of the time that was recorded', ({name}) => alone.check(name, async () => {
  const {page} = alone;
  await alone.visit({selector: '{process="ticker"}', view: 'threads'});
  assertTenth(Number(await textOf(page, `${target('ticker')} .number`)));
  assertTenth(parseFloat(await textOf(page, '#threads-0 > :last-child')) / 100);
  assert.deepEqual(await textsOf(page, '#plot .gap'), ['Not recorded']);
  assert.match((await alone.pointAtTime(shareOfAxis((stopped + resumed) / 2))).text, /Not recorded$/);
  for (const time of [start + 1.5, end - 1.5]) {
    const {threads, text} = await alone.pointAtTime(shareOfAxis(time));
    assert.ok(Math.abs(threads - 1) < 0.2, text);
  }
  assert.ok(parseFloat(await textOf(page, '#recorded')) <= end - start - PHASE_SECONDS + 0.1);
}));

test('a range within a gap is not called idle', ({name}) => alone.check(name, async () => {
  for (const view of ['findings', 'flame', 'threads', 'compare']) {
    await alone.visit({selector: '{process="ticker"}', view});
    await alone.drag(shareOfAxis(stopped + 1), shareOfAxis(resumed - 1));
    assert.match(await textOf(alone.page, '#stage'), /^No history in this range/);
  }
}));

test('a step that one of two agents missed is marked', ({name}) => both.check(name, async () => {
  await both.visit({selector: '{process=~"t.cker"}'});
  assert.equal(await both.page.$('#plot .gap'), null);
  assert.ok((await textsOf(both.page, '#plot .partial')).includes('Partly recorded'));
  assert.match((await both.pointAtTime(shareOfAxis((stopped + resumed) / 2))).text, /Only 1 of 2 agents recorded$/);
  assert.doesNotMatch((await both.pointAtTime(shareOfAxis(start + 1.5))).text, /recorded/);
}));

test('a range that ends now leaves out the windows that some agents have yet to close', ({name}) => both.check(name, async () => {
  const endOfSteady = await historyEndOf(steady);
  await eventually(async () => await historyEndOf(restarted) > endOfSteady + 1);
  await both.visit({from: '', to: ''});
  assert.doesNotMatch((await both.pointAtTime(0.999)).text, /recorded/);
  await both.click('#copy-link');
  const link = new URL(await both.page.$eval('#link', ({value}) => value));
  await both.page.keyboard.press('Escape');
  assert.ok(Number(new URLSearchParams(link.hash.slice(1)).get('to')) <= await historyEndOf(steady));
}));

test('programs with one PID on agents of one name stay apart, each at its own rate', ({name}) => both.check(name, async () => {
  const {page} = both;
  await both.visit({selector: '{pid="2"}', view: 'threads', sort: 'name'});
  assert.deepEqual(await textsOf(page, '#threads .name'), ['ticker2', 'tocker2']);
  for (const share of await textsOf(page, '#threads .row > :last-child')) assertTenth(parseFloat(share) / 100);
  for (const program of ['ticker', 'tocker']) assertTenth(Number(await textOf(page, `${target(program)} .number`)));
  await both.click(target('tocker'));
  assert.deepEqual(await textsOf(page, '#threads .name'), ['tocker2']);
  await both.back();
  await both.click('#threads-0');
  assert.deepEqual([await both.shareOf('ticker') > 50, await both.shareOf('tocker')], [true, 0]);
  await both.visit({selector: '{pid="2"}'});
  await both.click('#times .process:has([title=ticker])');
  assert.ok(await both.shareOf('ticker') > 50);
}));
