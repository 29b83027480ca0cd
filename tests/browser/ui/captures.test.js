// Drives captures in the web UI of an agent with three peers: one takes part, one ends its part early, and one refuses.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {writeFileSync} from 'node:fs';
import {createServer} from 'node:http';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {gzipSync} from 'node:zlib';
import {launchBrowser, textOf, textsOf} from '../browser.js';
import {eventually, freePorts, startAgent} from '../connect/agent.js';
import {writePprof} from '../pprof_writer.js';
import {openUi} from './driver.js';

let browser, origin, peer, locked, brief;
let ui, peerUi;

/** @param {string} route Below the captures. */
const ask = (agent, route = '', options = {}) => fetch(`${agent.url}/api/v1/captures${route}`, options);
const listOf = async (agent) => (await ask(agent)).json();

/** @returns {Promise<string>} The id of a finished capture. */
async function capture(request) {
  const {id} = await (await ask(origin, '',
      {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(request)})).json();
  await eventually(async () => (await (await ask(origin, `/${id}`)).json()).status === 'done');
  return id;
}

/** Stands in for an agent that ran short of memory after half a second, in which one thread took 0.4 of a core. */
async function startBriefPeer() {
  const labels = {thread: 'sprinter', tid: '7', pid: '7', process: 'sprinter', state: 'running'};
  const profile = gzipSync(writePprof([{stack: ['sprint'], cpu: 0.2, labels}], [], 0.5));
  const server = createServer((request, response) => {
    response.writeHead(200, {'X-Everflame-Instance': 'brief', 'X-Everflame-Node': 'brief'});
    response.end(request.url.endsWith('/profile') ? profile :
        JSON.stringify({id: 'part', status: 'done', warning: 'it ended early'}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections()};
}

/** The second click comes once the agent has answered the first, as a slow hand's does on a fast network. */
async function doubleClick(selector) {
  const {page} = ui;
  const {x, y, width, height} = await (await page.waitForSelector(`${selector}:enabled`)).boundingBox();
  const rows = (await page.$$('.capture')).length;
  await page.mouse.move(x + width / 2, y + height / 2);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({clickCount});
    await page.mouse.up({clickCount});
    await page.waitForFunction((count) => globalThis.document.querySelectorAll('.capture').length !== count, {}, rows);
  }
  await sleep(1000);
}

before(async () => {
  browser = await launchBrowser();
  const ports = await freePorts(3);
  const tokenFile = join(browser.folder, 'token');
  writeFileSync(tokenFile, 'a-token-that-the-others-lack', {mode: 0o600});
  brief = await startBriefPeer();
  locked = await startAgent(ports[0], ['--node-name', 'locked', '--token-file', tokenFile]);
  peer = await startAgent(ports[1], ['--node-name', 'peer']);
  origin = await startAgent(ports[2],
      ['--node-name', 'origin', ...[peer, locked, brief].flatMap(({url}) => ['--peers', url])]);
  ui = await openUi(browser, origin.url);
  peerUi = await openUi(browser, peer.url);
});

after(async () => {
  await browser?.close();
  for (const agent of [origin, peer, locked, brief]) await agent?.stop();
});

test('a double click deletes one capture, and starts one', ({name}) => ui.check(name, async () => {
  const older = await capture({duration: '100ms', local_only: true});
  await capture({duration: '100ms', local_only: true});
  await ui.visit({view: 'captures'});

  await doubleClick('.capture:first-child button:last-child');
  assert.deepEqual((await listOf(origin)).captures.map(({id}) => id), [older]);

  await doubleClick('#start-capture');
  const {captures} = await listOf(origin);
  assert.equal(captures.length, 2);
  for (const {id} of captures) await ask(origin, `/${id}`, {method: 'DELETE'});
}));

test('a peer shows its part as one, and only the origin deletes it', ({name}) => peerUi.check(name, async () => {
  const id = await capture({duration: '200ms'});
  await peerUi.visit({view: 'captures'});
  await peerUi.page.waitForSelector('::-p-text(takes part in a capture that was started on origin)');
  assert.equal(await peerUi.page.$('.capture'), null);

  const {parts: [part]} = await listOf(peer);
  const refusal = await ask(peer, `/${part.id}`, {method: 'DELETE'});
  assert.equal(refusal.status, 409);
  assert.match((await refusal.json()).error, /started on origin; delete it there/);
  assert.match(await (await ask(origin, `/${id}/profile?format=folded&type=wall&by=node`)).text(), /^peer;/m);

  await ask(origin, `/${id}`, {method: 'DELETE'});
  assert.deepEqual(await listOf(peer), {captures: []});
}));

test('each view says which peer is missing and why, and rates go by each node\'s time', ({name}) => ui.check(name, async () => {
  const {page} = ui;
  const id = await capture({duration: '2s'});
  const reason = `${locked.url} is missing: it needs a token`;
  await ui.visit({view: 'captures', selector: '{process="none"}'});
  await page.waitForSelector('.capture.done');
  const row = await textOf(page, '.capture .more');
  assert.ok(row.includes(reason) && row.includes(`${brief.url}, it ended early`), row);

  for (const view of ['findings', 'flame', 'threads']) {
    await ui.visit({view, capture: id});
    assert.ok((await textOf(page, '#missing-peers:not([hidden])')).includes(reason), view);
  }
  const sprinter = (await textsOf(page, '#threads .name')).findIndex((each) => each.startsWith('sprinter'));
  assert.equal(parseFloat(await textOf(page, `#threads-${sprinter} > :last-child`)), 40);

  await peer.stop();
  await page.reload();
  await ui.settled();
  assert.ok((await textOf(page, '#missing-peers:not([hidden])')).includes(peer.url));
}));
