// Writes the tests' inputs, independently of Everflame's own encoder.

function varint(number) {
  const bytes = [];
  for (; number >= 128; number = Math.floor(number / 128)) bytes.push(128 + (number % 128));
  return Buffer.from([...bytes, number]);
}

const numberField = (id, value) => Buffer.concat([varint(id * 8), varint(value)]);

function bytesField(id, ...parts) {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);
}

/** Numbers its keys from 1, and calls `define` for each new one. */
function table(define) {
  const ids = new Map();
  return (key) => {
    if (!ids.has(key)) define(key, ids.set(key, ids.size + 1).size);
    return ids.get(key);
  };
}

/**
 * A pprof file with the types cpu and offcpu. A sample is {stack, cpu, offcpu, labels}: frames
 * root first, each "name" or "name@mapping", and times in seconds. `seconds` is how long it lasted.
 */
export function writePprof(samples, comments = [], seconds = 0) {
  const fields = [bytesField(6)];
  const string = table((text) => fields.push(bytesField(6, Buffer.from(text))));
  const add = (id, ...parts) => fields.push(bytesField(id, ...parts));
  const mapping = table((path, id) => add(3, numberField(1, id), numberField(5, string(path))));
  const location = table((frame, id) => {
    const [name, path = '/bin/app'] = frame.split('@');
    add(5, numberField(1, id), numberField(2, string(name)));
    add(4, numberField(1, id), numberField(2, mapping(path)), bytesField(4, numberField(1, id)));
  });

  for (const type of ['cpu', 'offcpu']) {
    add(1, numberField(1, string(type)), numberField(2, string('nanoseconds')));
  }
  for (const {stack, cpu = 0, offcpu = 0, labels = {}} of samples) {
    add(2, bytesField(1, ...stack.map(location).reverse().map(varint)),
        bytesField(2, varint(Math.round(cpu * 1e9)), varint(Math.round(offcpu * 1e9))),
        ...Object.entries(labels).map(([key, value]) =>
          bytesField(3, numberField(1, string(key)), numberField(2, string(value)))));
  }
  const header = [numberField(10, seconds * 1e9), numberField(14, string('cpu')),
    ...comments.map((c) => numberField(13, string(c)))];
  return Buffer.concat([...fields, ...header]);
}
