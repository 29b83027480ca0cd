// A reverse proxy with a path prefix, like kubectl's, that can also hold answers back.
import {once} from 'node:events';
import {createServer, request} from 'node:http';

const PREFIX = '/api/v1/namespaces/everflame/services/agent/proxy';

export async function startProxy(agentUrl) {
  const proxy = {
    /** Answers wait for the promise that this gives for their path. */
    hold: () => undefined,
    stop: () => server.close().closeAllConnections(),
  };
  const server = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith(PREFIX)) return outgoing.writeHead(404).end();
    const path = incoming.url.slice(PREFIX.length) || '/';
    const onward = request(agentUrl + path, {method: incoming.method, headers: incoming.headers, agent: false},
        async (answer) => {
          await proxy.hold(path);
          answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
        });
    incoming.pipe(onward).on('error', () => outgoing.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(proxy, {url: `http://127.0.0.1:${server.address().port}${PREFIX}`});
}
