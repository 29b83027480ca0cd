// Times as the API takes them, and as people read them. Numbers are Unix seconds.

/** @typedef {{from: number, to: number}} TimeSpan */
/** @typedef {import('./view.js').View} View */

const SECONDS_IN_UNIT = new Map([['ms', 0.001], ['s', 1], ['m', 60], ['h', 3600], ['d', 86400], ['', 1]]);
const DEFAULT_SPAN_SECONDS = 300;

/** A change of view that forgets the ranges which were dragged. */
export const NO_SELECTION = {axis_from: '', axis_to: '', before_from: '', before_to: ''};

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

/** @param {TimeSpan} span */
export function spanParameters({from, to}) {
  return {from: String(Number(from.toFixed(3))), to: String(Number(to.toFixed(3)))};
}

/**
 * The two sides of a comparison. Unless the view says otherwise, a dragged range is compared with
 * the time just before it, and the second half of any other range with the first.
 * @param {View} view
 * @param {TimeSpan} range
 * @param {TimeSpan | null} covered What the history holds of the timeline.
 * @param {number} now
 */
export function comparedSpans(view, range, covered, now) {
  if (view.before_from || view.before_to) {
    return {before: parseSpan(view.before_from, view.before_to, now), after: range};
  }
  if (view.before_selector) return {before: range, after: range};
  if (view.axis_from) return {before: {from: 2 * range.from - range.to, to: range.from}, after: range};
  const {from, to} = covered ?? range;
  const middle = Math.round((from + to) / 2);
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

/** @param {TimeSpan} span */
export function formatSpan({from, to}) {
  const [start, end, today] = [from, to, Date.now() / 1000].map((time) => localTimeText(time).split('T'));
  return `${start[0] === today[0] ? start[1] : start.join(' ')} – ${end[0] === start[0] ? end[1] : end.join(' ')}`;
}
