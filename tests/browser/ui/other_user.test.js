// What a user whom the agent does not answer sees in Chromium.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {launchBrowser, textOf} from '../browser.js';
import {freePorts, run, startAgent} from '../connect/agent.js';

test('another user is told how to get in, and is not asked for a token that does not exist', async (t) => {
  const [agentPort, port] = await freePorts(2);
  const agent = await startAgent(agentPort, []);
  t.after(() => agent.stop());
  // The agent sees the user of whoever connects to it, here as with `ssh -L`.
  const forwarder = run(process.execPath, ['-e', `
    process.setuid(65534);
    net.createServer((client) => stream.pipeline(client, net.connect(${agentPort}, '127.0.0.1'), client, () => {}))
        .listen(${port}, '127.0.0.1', () => console.log('forwarding'));`]);
  t.after(() => forwarder.child.kill());
  await forwarder.awaitText(/forwarding/);
  const browser = await launchBrowser();
  t.after(() => browser.close());

  const url = `http://127.0.0.1:${port}/`;
  const {page, problems} = await browser.newPage(url);
  await page.goto(url);
  await page.waitForSelector('#token, #message ::-p-text(you are user 65534)');

  assert.equal(await page.$('#token'), null);
  assert.match(await textOf(page, '#message'), /sudo.*--token-file/);
  assert.deepEqual(problems, []);
});
