// Writes the tests' inputs, independently of Everflame's own encoder.

const START_UNIX_NS = 1e18;

function varint(number) {
  const bytes = [];
  for (; number >= 128; number = Math.floor(number / 128)) bytes.push(128 + (number % 128));
  return Buffer.from([...bytes, number]);
}

const zigzag = (number) => varint(number < 0 ? -2 * number - 1 : 2 * number);
const nanoseconds = (seconds) => Math.round(seconds * 1e9);

const numberField = (id, value) => Buffer.concat([varint(id * 8), varint(value)]);

function bytesField(id, ...parts) {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);
}

function momentsField(moments) {
  let previous = 0;
  return bytesField(1001, Buffer.concat(moments.flatMap((moment) => {
    const [start, length, weight = length] = moment.map(nanoseconds);
    const step = start - previous;
    previous = start;
    return [step, length, weight - length].map(zigzag);
  })));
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
 * A pprof file with the types cpu and offcpu, and wakeup and culprit if a sample has them. A sample is
 * {stack, cpu, offcpu, labels, moments}: frames root first, each "name", "name@mapping" or
 * "name@mapping@file@line", times in seconds, and moments as [start, length, weight], in their order.
 * `seconds` is how long it lasted.
 */
export function writePprof(samples, comments = [], seconds = 0) {
  const fields = [bytesField(6)];
  const string = table((text) => fields.push(bytesField(6, Buffer.from(text))));
  const add = (id, ...parts) => fields.push(bytesField(id, ...parts));
  const mapping = table((path, id) => add(3, numberField(1, id), numberField(5, string(path))));
  const location = table((frame, id) => {
    const [name, path = '/bin/app', file, line = 0] = frame.split('@');
    add(5, numberField(1, id), numberField(2, string(name)), numberField(4, file ? string(file) : 0));
    add(4, numberField(1, id), numberField(2, mapping(path)), bytesField(4, numberField(1, id), numberField(2, Number(line))));
  });

  const types = ['cpu', 'offcpu', ...['wakeup', 'culprit'].filter((type) => samples.some((sample) => type in sample))];
  for (const type of types) {
    add(1, numberField(1, string(type)), numberField(2, string('nanoseconds')));
  }
  for (const {stack, labels = {}, moments, ...values} of samples) {
    add(2, bytesField(1, ...stack.map(location).reverse().map(varint)),
        bytesField(2, ...types.map((type) => varint(nanoseconds(values[type] ?? 0)))),
        ...(moments ? [momentsField(moments)] : []),
        ...Object.entries(labels).map(([key, value]) =>
          bytesField(3, numberField(1, string(key)), numberField(2, string(value)))));
  }
  const header = [numberField(10, seconds * 1e9), numberField(14, string('cpu')),
    ...(samples.some(({moments}) => moments) ? [numberField(9, START_UNIX_NS), numberField(1001, 1)] : []),
    ...comments.map((c) => numberField(13, string(c)))];
  return Buffer.concat([...fields, ...header]);
}
