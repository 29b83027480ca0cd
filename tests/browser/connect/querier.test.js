// Three real agents, asked by an independent Connect client and by `everflame query`.
import assert from 'node:assert/strict';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {Code} from '@connectrpc/connect';
import {eventually, freePorts, run, startAgent} from './agent.js';
import {compileService, connect, foldLevels} from './client.js';

const CPU = 'process_cpu:cpu:nanoseconds:cpu:nanoseconds';
const TOKEN = 'a-token-for-this-test';
const STEP_SECONDS = 1.5;
const TWINS = '{process=~"twin_.*"}';
const scratch = mkdtempSync(join(tmpdir(), 'everflame-connect-'));
const tokenFile = join(scratch, 'token');
const service = compileService(scratch);
const agents = {};
const truth = {};  // The CPU seconds that each node's workload says it used.
let range;

const get = (agent, route) => fetch(agent.url + route, {headers: {Authorization: `Bearer ${TOKEN}`}});
const getJson = async (agent, route) => (await get(agent, route)).json();
const client = (agent, binary = true) => connect(service, agent.url, TOKEN, binary);
const selection = (more) => ({profileTypeID: CPU, labelSelector: TWINS, ...range, ...more});
const query = (...args) => run('everflame', ['query', '--token-file', tokenFile, '-o', '-', ...args]);
const sum = (numbers) => [...numbers].reduce((left, right) => left + Number(right), 0);
const totalOf = (folded, pattern) =>
  sum([...folded].filter(([path]) => pattern.test(path)).map(([, value]) => value));

function parseFolded(text) {
  return new Map(text.split('\n').filter(Boolean).map((line) => /(.*) (\d+)$/.exec(line).slice(1)));
}

// Time that a hypervisor steals counts in the samples, but not on the workload's clock.
function assertNear(seconds, expected) {
  assert.ok(seconds > 0.8 * expected && seconds < 1.4 * expected, `${seconds} is not ${expected}`);
}

before(async () => {
  writeFileSync(tokenFile, `${TOKEN}\n`, {mode: 0o600});
  const [a, b, c] = await freePorts(3);
  const url = (port) => `http://127.0.0.1:${port}`;
  // a lists itself, and b twice; b and a list each other; c has no peers.
  const plans = [
    ['a', a, 'twin_a 0.8', ['--peers', [url(a), url(b), `dns:localhost:${b}`, url(c)].join()]],
    ['b', b, 'twin_b 0.5', ['--peers', [url(a), url(c)].join()]],
    ['c', c, 'twin_a 0.3', []]];
  const start = BigInt(Date.now());
  await Promise.all(plans.map(async ([node, port, workload, peers]) => {
    const agent = agents[node] = await startAgent(port, ['-F', '499', '--window', '1s',
      '--exclude', '{process="everflame"}', '--token-file', tokenFile,
      '--node-name', node, '--data-dir', join(scratch, node), ...peers]);
    agent.launch(workload);
    truth[node] = Number((await agent.awaitText(/spin_. (\S+)\n/))[1]);
    // The last step of a series is scaled, so it must not overlap the workload's last window.
    const finished = Date.now() + 1000 + 1000 * STEP_SECONDS;
    await eventually(async () =>
      Date.parse((await getJson(agent, '/api/v1/timeline?step=5m&local=true')).to) > finished);
  }));
  range = {start, end: BigInt(Date.now())};
});

after(async () => {
  await Promise.all(Object.values(agents).map((agent) => agent.stop()));
  rmSync(scratch, {recursive: true, force: true});
});

for (const [codec, binary] of [['protobuf', true], ['JSON', false]]) {
  test(`one agent's flame graph holds its history, in ${codec}`, async () => {
    const {flamegraph} = await client(agents.c, binary).selectMergeStacktraces(selection());
    const folded = foldLevels(flamegraph);
    assertNear(totalOf(folded, /;main;spin_a/) / 1e9, truth.c);

    const route = `/api/v1/profile?format=folded&selector=${encodeURIComponent(TWINS)}`;
    const history = parseFolded(await (await get(agents.c, route)).text());
    assert.deepEqual([...folded.keys()].sort(), [...history.keys()].sort());
    for (const [path, ns] of folded) assert.ok(Math.abs(Number(ns) / 1e3 - history.get(path)) <= 1);

    const pruned = await client(agents.c, binary).selectMergeStacktraces(selection({maxNodes: 3n}));
    assert.equal(sum(foldLevels(pruned.flamegraph).values()), Number(flamegraph.total));
    assert.ok(sum(pruned.flamegraph.levels.map(({values}) => values.length / 4)) <= 3);
    assert.ok(pruned.flamegraph.names.includes('other'));
  });

  test(`types, labels and series cover all three agents, in ${codec}`, async () => {
    const grafana = client(agents.a, binary);
    const {profileTypes} = await grafana.profileTypes({start: 1000n, end: 4000n});
    assert.equal(profileTypes.find(({ID}) => ID === CPU).sampleUnit, 'nanoseconds');
    const matchers = [`{__profile_type__="${CPU}",process=~"twin_.*"}`];
    const {names} = await grafana.labelNames({matchers, ...range});
    for (const name of ['node', 'process', 'service_name']) assert.ok(names.includes(name), name);
    const nodes = await grafana.labelValues({name: 'node', matchers: [`${CPU}{process="twin_a"}`], ...range});
    assert.deepEqual(nodes.names, ['a', 'c']);

    const {series} = await grafana.selectSeries(selection({groupBy: ['node'], step: STEP_SECONDS, exemplarType: 1}));
    assert.deepEqual(series.map(({labels}) => labels.map(({name, value}) => `${name}=${value}`)),
        [['node=a'], ['node=b'], ['node=c']]);
    const totals = series.map(({points}) => sum(points.map(({value}) => value)));
    ['a', 'b', 'c'].forEach((node, i) => assertNear(totals[i] / 1e9, truth[node]));
    for (const {timestamp} of series.flatMap(({points}) => points)) {
      assert.equal((timestamp - range.start) % BigInt(1000 * STEP_SECONDS), 0n);
    }
    const {flamegraph} = await grafana.selectMergeStacktraces(selection());
    assert.equal(Number(flamegraph.total), sum(totals));
    const largest = await grafana.selectSeries(selection({groupBy: ['node'], step: STEP_SECONDS, limit: 1n}));
    assert.deepEqual(largest.series, series.slice(0, 1));
  });

  test(`errors and empty responses follow the conventions, in ${codec}`, async () => {
    const grafana = client(agents.c, binary);
    const none = await grafana.selectMergeStacktraces(selection({labelSelector: '{process="none"}'}));
    assert.equal(none.flamegraph, undefined);
    await assert.rejects(grafana.selectMergeStacktraces(selection({labelSelector: '{a='})),
        {code: Code.InvalidArgument, message: /selector/});
    await assert.rejects(grafana.selectMergeSpanProfile(selection()), {code: Code.Unimplemented});
    await assert.rejects(connect(service, agents.c.url, 'wrong', binary).profileTypes({}),
        {code: Code.Unauthenticated});
  });
}

test('query merges the histories, each once, and takes them apart again', async () => {
  const {a, b, c} = agents;
  for (const urls of [[a.url], [a.url, b.url, c.url, b.url.replace('http://127.0.0.1', 'dns:localhost')]]) {
    const {status, out, err} = await query(...urls.flatMap((url) => ['--agent', url]),
        '--from', 'now-10m', '--selector', TWINS, '--by', 'node,process').ended;
    assert.deepEqual([status, err], [0, '']);
    const folded = parseFolded(out);
    assertNear(totalOf(folded, /^a;twin_a;/) / 1e6, truth.a);
    assertNear(totalOf(folded, /^b;twin_b;/) / 1e6, truth.b);
    assertNear(totalOf(folded, /^c;twin_a;/) / 1e6, truth.c);
  }
});

test('with one agent down, the others answer and it is named', async () => {
  const {a, b, c} = agents;
  const both = await client(a).selectMergeStacktraces(selection({labelSelector: '{process=~"twin_.*",node!="c"}'}));
  await c.stop();

  let missing;
  const {flamegraph} = await client(a).selectMergeStacktraces(selection(),
      {onHeader: (headers) => missing = headers.get('X-Everflame-Missing-Peers')});
  assert.equal(missing, c.url);
  const folded = foldLevels(flamegraph, `total [no answer from ${c.url}]`);
  assert.deepEqual(folded, foldLevels(both.flamegraph));
  assertNear(totalOf(folded, /;main;spin_a/) / 1e9, truth.a);
  assertNear(totalOf(folded, /;main;spin_b/) / 1e9, truth.b);

  const partial = await query('--agent', b.url).ended;
  assert.equal(partial.status, 0);
  assert.ok(partial.err.includes(`lacks ${c.url}`), partial.err);
  const failed = await query('--agent', c.url).ended;
  assert.equal(failed.status, 1);
  assert.match(failed.err, /no agent replied/);
});

const captureCounts = () => Promise.all([agents.a, agents.b].map(
    async (agent) => (await getJson(agent, '/api/v1/captures?local=true')).captures.length));

test('a capture fans out, and is cleared away afterwards', async () => {
  const {a, b, c} = agents;
  const capture = query('--agent', a.url, '--capture', '4s', '-F', '499', '-e', 'cpu', '--by', 'node');
  await capture.awaitText(/capturing/);
  a.launch('twin_b 0.3');
  b.launch('twin_a 0.2');
  const {status, out, err} = await capture.ended;

  assert.equal(status, 0, err);
  assert.ok(err.includes(`lacks ${c.url}`), err);
  assertNear(totalOf(parseFolded(out), /^a;.*;spin_b/) / 1e6, 0.3);
  assertNear(totalOf(parseFolded(out), /^b;.*;spin_a/) / 1e6, 0.2);
  assert.deepEqual(await captureCounts(), [0, 0]);
});

test('Ctrl-C cancels the captures', async () => {
  const capture = query('--agent', agents.a.url, '--agent', agents.b.url, '--capture', '1m');
  await capture.awaitText(/capturing/);
  assert.deepEqual(await captureCounts(), [1, 1]);

  capture.child.kill('SIGINT');

  const {status, out} = await capture.ended;
  assert.deepEqual([status, out], [1, '']);
  assert.deepEqual(await captureCounts(), [0, 0]);
});
