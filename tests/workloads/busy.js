// Keeps V8's generated code, its built-ins and its garbage collector busy.
'use strict';

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function sortRecords(count) {
  const records = Array.from({ length: count }, (_, i) => ({ key: (i * 7919) % count }));
  return JSON.parse(JSON.stringify(records)).sort((a, b) => a.key - b.key).length;
}

console.log(`pid ${process.pid}`);
while (process.cpuUsage().user < 1.5e6) {
  fibonacci(27);
  sortRecords(5000);
}
