// A Connect client that shares no code with the agent, and a reader of its flame graphs.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';
import {createFileRegistry, fromBinary} from '@bufbuild/protobuf';
import {FileDescriptorSetSchema} from '@bufbuild/protobuf/wkt';
import {createClient} from '@connectrpc/connect';
import {createConnectTransport} from '@connectrpc/connect-node';

export function compileService(scratch) {
  const compiled = join(scratch, 'querier.binpb');
  execFileSync('protoc', ['-o', compiled, 'querier.proto'],
      {cwd: fileURLToPath(new URL('.', import.meta.url))});
  return createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(compiled)))
      .getService('querier.v1.QuerierService');
}

/** Logs in as Grafana does. Unknown JSON fields are errors, so that a misspelt one shows. */
export function connect(service, baseUrl, password, useBinaryFormat) {
  const logIn = (next) => (request) => {
    request.header.set('Authorization', `Basic ${btoa(`grafana:${password}`)}`);
    return next(request);
  };
  return createClient(service, createConnectTransport({
    baseUrl, httpVersion: '1.1', useBinaryFormat, interceptors: [logIn],
    jsonOptions: {ignoreUnknownFields: false},
  }));
}

/** The self value of each call path. As in Grafana, a box's caller is the one that it lies within. */
export function foldLevels({names, levels, total, maxSelf}, root = 'total') {
  assert.equal(names[0], root);
  const folded = new Map();
  let callers = [{left: 0n, right: total, unexplained: total, path: []}];
  let largestSelf = 0n;
  for (const {values} of [...levels, {values: []}]) {
    const boxes = [];
    for (let i = 0, right = 0n; i < values.length; i += 4) {
      const [gap, width, self, name] = values.slice(i, i + 4);
      assert.ok(gap >= 0n && width > 0n);
      const left = right + gap;
      right = left + width;
      const caller = callers.find((box) => box.left <= left && right <= box.right);
      caller.unexplained -= width;
      const path = [...caller.path, names[Number(name)]];
      boxes.push({left: left + self, right, unexplained: width - self, path});
      if (self > 0n) folded.set(path.slice(1).join(';'), self);
      if (self > largestSelf) largestSelf = self;
    }
    assert.ok(callers.every((box) => box.unexplained === 0n));
    callers = boxes;
  }
  assert.equal(maxSelf, largestSelf);
  return folded;
}
