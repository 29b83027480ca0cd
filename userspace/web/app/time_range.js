// Times as the API takes them, and as people read them. Numbers are Unix seconds.

/** @typedef {{from: number, to: number}} TimeSpan */
/** @typedef {import('../page/view.js').View} View */

const SECONDS_IN_UNIT = new Map([['ms', 0.001], ['s', 1], ['m', 60], ['h', 3600], ['d', 86400], ['', 1]]);
const DEFAULT_SPAN_SECONDS = 300;
const AROUND_STALL_SECONDS = 5;

/** A change of view that forgets the ranges which were dragged. */
export const NO_SELECTION = {axis_from: '', axis_to: '', recent: '', before_from: '', before_to: ''};

/**
 * @param {string} text
 * @param {number} now
 */
function parseTime(text, now) {
  if (/^now(-(\d+(\.\d+)?(ms|s|m|h|d|$))+)?$/.test(text)) {
    return [...text.matchAll(/([\d.]+)([a-z]*)/g)].reduce(
        (time, [, count, unit]) => time - Number(count) * (SECONDS_IN_UNIT.get(unit) ?? 0), now);
  }
  // A URL turns the "+" of a time zone into a blank.
  const time = /^[\d.]+$/.test(text) ? Number(text) :
      /^\d{4}-/.test(text) ? Date.parse(text.replace(/ (?=\d\d:\d\d$)/, '+')) / 1000 : NaN;
  if (time >= 0 && time < 7e9) return time;
  throw new RangeError(`"${text}" is not a time; write 2026-03-01T03:12:00Z, Unix seconds or now-5m.`);
}

/**
 * Throws a RangeError that explains what is wrong.
 * @param {string} from
 * @param {string} to
 * @param {number} now
 * @returns {TimeSpan}
 */
export function parseSpan(from, to, now) {
  const end = parseTime(to || 'now', now);
  const start = from ? parseTime(from, now) : end - DEFAULT_SPAN_SECONDS;
  if (start >= end) throw new RangeError('The range must start before it ends.');
  return {from: start, to: end};
}

/**
 * The `from` of a range that ends now, such as "now-5m"; empty for a fixed range.
 * @param {View} view
 */
export function recentRangeOf({from, to}) {
  const start = from || 'now-5m';
  return (to || 'now') === 'now' && start.startsWith('now') ? start : '';
}

/** @param {TimeSpan} span */
export function spanParameters({from, to}) {
  return {from: String(Number(from.toFixed(3))), to: String(Number(to.toFixed(3)))};
}

/**
 * Chooses a range within an axis. That stops following the clock, so that a link shows the same later.
 * @param {View} view
 * @param {TimeSpan} range
 * @param {TimeSpan} axis
 */
export function rangeOnAxis(view, range, axis) {
  const {from, to} = spanParameters(axis);
  return {...spanParameters(range), axis_from: from, axis_to: to, recent: view.recent || recentRangeOf(view)};
}

/**
 * A stall with some of the usual time on each side, by which it is known for one.
 * @param {TimeSpan} stall
 * @param {TimeSpan} axis
 */
export function spanAround({from, to}, axis) {
  return {from: Math.max(Math.floor(from - AROUND_STALL_SECONDS), Math.min(axis.from, from)),
    to: Math.min(Math.ceil(to + AROUND_STALL_SECONDS), Math.max(axis.to, to))};
}

/**
 * The span of a response that says which time it covers; null if it covers none of what was asked.
 * @param {{from: string | null, to: string | null}} response
 * @param {TimeSpan} asked
 */
export function coveredSpan(response, asked) {
  const [start, end] = [response.from, response.to].map((time) => Date.parse(time ?? '') / 1000);
  const [from, to] = [Math.max(start, asked.from), Math.min(end, asked.to)];
  return from < to ? {from, to} : null;
}

/**
 * The two sides of a comparison. Unless the view says otherwise, a dragged range is compared with
 * the time just before it, and the second half of any other range with the first.
 * @param {View} view
 * @param {TimeSpan} range
 * @param {number} now
 */
export function comparedSpans(view, range, now) {
  if (view.before_from || view.before_to) {
    return {before: parseSpan(view.before_from, view.before_to, now), after: range};
  }
  if (view.before_selector) return {before: range, after: range};
  if (view.axis_from) return {before: {from: 2 * range.from - range.to, to: range.from}, after: range};
  const {from, to} = range;
  const middle = to - from < 2 ? (from + to) / 2 : Math.round((from + to) / 2);
  return {before: {from, to: middle}, after: {from: middle, to}};
}

/**
 * Like 2026-03-01T03:12:00, in the browser's time zone.
 * @param {number} time
 */
export function localTimeText(time) {
  const offsetSeconds = new Date(time * 1000).getTimezoneOffset() * 60;
  return new Date((time - offsetSeconds) * 1000).toISOString().slice(0, 19);
}

/**
 * Without the date, if that is the day of `beside`.
 * @param {number} time
 * @param {number} beside
 */
export function formatTime(time, beside = Date.now() / 1000) {
  const [date, clock] = localTimeText(time).split('T');
  return localTimeText(beside).startsWith(date) ? clock : `${date} ${clock}`;
}

/** @param {TimeSpan} span */
export function formatSpan({from, to}) {
  return `${formatTime(from)} – ${formatTime(to, from)}`;
}
