// Real agents, each in a PID namespace of its own with the workloads that it is to see.
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {createServer} from 'node:net';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';

const build = process.env.EVERFLAME_BUILD ?? fileURLToPath(new URL('../../../build', import.meta.url));
const env = {...process.env, PATH: `${build}:${build}/tests/workloads:${process.env.PATH}`};

export async function freePorts(count) {
  const servers = Array.from({length: count}, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** Polls for a minute at most, and returns the first value that is true. */
export async function eventually(condition, explain = () => `${condition}`) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(50)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting: ${explain()}`);
}

export function run(command, args) {
  const child = spawn(command, args, {env});
  const job = {child, out: '', err: ''};
  child.stdout.on('data', (text) => job.out += text);
  child.stderr.on('data', (text) => job.err += text);
  job.ended = once(child, 'close').then(([status]) => ({status, out: job.out, err: job.err}));
  job.awaitText = (pattern) =>
    eventually(() => pattern.exec(job.out + job.err), () => `${pattern} in ${job.out}${job.err}`);
  return job;
}

/** The namespace's first process runs `prelude`, the agent and the lines on its standard input, and ends with that. */
export async function startAgent(port, args, prelude = '') {
  // Node's pipes are sockets, on which bash may take itself for a remote shell and run ~/.bashrc.
  const job = run('unshare', ['--pid', '--fork', '--mount-proc', '--kill-child', 'bash', '--norc', '-c',
    `${prelude} everflame agent "$@" & while read -r line; do eval "$line"; done`, 'bash',
    '--listen', `127.0.0.1:${port}`, ...args]);
  await job.awaitText(/listening on/).catch((error) => {
    job.child.stdin.end();  // Or the test would never exit.
    throw error;
  });
  return {
    url: `http://127.0.0.1:${port}`,
    launch: (line) => job.child.stdin.write(`${line}\n`),
    awaitText: job.awaitText,
    stop() {
      job.child.stdin.end();
      return job.ended;
    },
  };
}
