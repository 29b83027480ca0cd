// Amounts as people read them.

/** @type {Map<string, number>} */
const NANOSECONDS_IN = new Map([
  ['nanoseconds', 1], ['microseconds', 1e3], ['milliseconds', 1e6], ['seconds', 1e9],
]);
/** @type {Map<string, number>} */
export const PARTS_OF_A_COUNT = new Map([['thousandths', 1e3], ['millionths', 1e6], ['billionths', 1e9]]);
/** @type {[number, string][]} */
const TIME_STEPS = [[3600e9, 'h'], [60e9, 'min'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
/** @type {[number, string][]} */
const BYTE_STEPS = [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [2 ** 10, 'KiB']];

/**
 * @param {number} amount
 * @param {[number, string] | undefined} step
 * @param {string} smallest
 */
function inStep(amount, step, smallest) {
  if (!step) return `${Math.round(amount)} ${smallest}`;
  const scaled = amount / step[0];
  return `${scaled.toFixed(scaled < 10 ? 2 : scaled < 100 ? 1 : 0)} ${step[1]}`;
}

/**
 * @param {number} amount
 * @param {import('./profile.js').ValueType} type
 * @returns {string}
 */
export function formatAmount(amount, {name, unit, perSecond}) {
  if (amount === 0) return '0';
  if (perSecond) return `${formatAmount(amount, {name, unit})}/s`;
  const scale = NANOSECONDS_IN.get(unit);
  if (scale) {
    const ns = amount * scale;
    // Seconds are easier to compare, so minutes and hours wait until there are ten of them.
    return inStep(ns, TIME_STEPS.find(([size]) => ns >= (size > 1e9 ? 10 * size : size)), 'ns');
  }
  if (unit === 'bytes') return inStep(amount, BYTE_STEPS.find(([size]) => amount >= size), 'B');
  const parts = PARTS_OF_A_COUNT.get(unit);
  if (parts) return `${(amount / parts).toLocaleString('en-US', {maximumFractionDigits: 9})} ${name}`;
  return `${amount.toLocaleString('en-US')} ${unit === 'count' ? name : unit}`.trim();
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.01) return '<0.01%';
  return `${percent.toFixed(percent > 0 && percent < 10 ? 2 : 1)}%`;
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  return formatAmount(Math.round(seconds * 1e9), {name: '', unit: 'nanoseconds'});
}

/**
 * @param {number} change
 * @param {import('./profile.js').ValueType} type
 */
export function formatChange(change, type) {
  return `${change > 0 ? '+' : change < 0 ? '−' : ''}${formatAmount(Math.abs(change), type)}`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
  if (before === after) return 'same';
  if (before === 0) return 'new';
  if (after === 0) return 'gone';
  if (after >= 2 * before) return `×${(after / before).toFixed(1)}`;
  return `${after > before ? '+' : '−'}${formatShare(Math.abs(after - before), before)}`;
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export function formatCount(count, one, many = `${one}s`) {
  return `${count.toLocaleString('en-US')} ${count === 1 ? one : many}`;
}
