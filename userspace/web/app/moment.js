// The time at which the page looks at the history. It stands still until the question changes, so
// that all views, downloads and links have the same numbers, and Back brings the old ones.
import {Question} from './api.js';
import {coveredSpan, parseSpan, spanParameters} from './time_range.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('../page/view.js').View} View */
/** @typedef {{subject: string, now: number, historyEnd?: number}} KeptMoment */

const TAIL_SECONDS = 30;  // An agent that is further behind was away.

/**
 * @typedef {object} Period
 * @property {TimeSpan} range Of the view, without the time before the history begins and after it ends.
 * @property {TimeSpan} axis Of the timeline.
 * @property {boolean} endsNow Whether the view's range follows the clock.
 * @property {string[]} types The sample types that were recorded.
 */

/**
 * An axis shows what was not recorded as a gap, unless that leaves too little room for the rest. The
 * window that is still open is no gap.
 * @param {TimeSpan} asked
 * @param {TimeSpan} covered
 * @param {boolean} endsNow
 */
function axisFor(asked, covered, endsNow) {
  const share = (covered.to - covered.from) / (asked.to - asked.from);
  if (share < (endsNow ? 0.5 : 0.1)) return covered;
  return endsNow ? {from: asked.from, to: covered.to} : asked;
}

export class Moment {
  /** @type {Question<import('../timeline/timeline_chart.js').TimelineJson>} */
  #coverage = new Question();
  /** @type {Question<import('../timeline/timeline_chart.js').TimelineJson>} */
  #tail = new Question();
  #clockOffset;
  /** @type {KeptMoment | null} */ #kept = null;

  /** @param {number} clockOffset */
  constructor(clockOffset) {
    this.#clockOffset = clockOffset;
  }

  agentTime() {
    return Date.now() / 1000 + this.#clockOffset;
  }

  get now() {
    return this.#kept?.now ?? 0;
  }

  forget() {
    this.#coverage.forget();
    this.#tail.forget();
    this.#kept = null;
  }

  /** @param {View} view */
  follow(view) {
    const subject = JSON.stringify([view.selector, view.from, view.to, view.axis_from, view.axis_to]);
    // After a reload or a refresh, the history's entry is out of date.
    const known = this.#kept && [history.state, this.#kept].find((each) => each?.subject === subject);
    this.#keep(known ?? {subject, now: Math.ceil(this.agentTime())});
  }

  /** @param {KeptMoment} kept */
  #keep(kept) {
    this.#kept = kept;
    // Browsers limit how often the history may be changed.
    if (JSON.stringify(kept) !== JSON.stringify(history.state)) history.replaceState(kept, '');
  }

  /**
   * A window that closes later must not add to the range, so that ends where the history does now.
   * @param {View} view
   * @returns {Promise<Period>}
   */
  async periodOf(view) {
    const kept = this.#kept;
    const asked = parseSpan(view.from, view.to, this.now);
    const axis = view.axis_from ? parseSpan(view.axis_from, view.axis_to, this.now) : asked;
    const response = await this.#coverage.ask('timeline',
        {...spanParameters(axis), step: `${Math.ceil(axis.to - axis.from)}s`, labels: 'none'});
    let covered = coveredSpan(response, {from: axis.from, to: kept?.historyEnd ?? axis.to});
    if (covered && response.agents > 1 && axis.to >= this.now && !kept?.historyEnd) covered = await this.#closedByAll(covered);
    if (kept && kept === this.#kept) this.#keep({...kept, historyEnd: covered?.to});
    return {
      range: (!view.axis_from && covered) || asked,
      axis: covered ? axisFor(axis, covered, axis.to >= this.now) : axis,
      endsNow: asked.to >= this.now && !view.capture,
      types: response.types.map(({name}) => name),
    };
  }

  /**
   * Agents close their windows at different times, so the last seconds still lack some of them.
   * @param {TimeSpan} covered
   */
  async #closedByAll({from, to}) {
    const {recorded} = await this.#tail.ask('timeline',
        {...spanParameters({from: to - TAIL_SECONDS, to}), step: '1s', labels: 'none'});
    const most = Math.max(...recorded.map(([, , agents]) => agents));
    const end = Math.max(...recorded.flatMap(([endNs, , agents]) => agents === most ? endNs / 1e9 - 1 : []));
    return {from, to: end > from ? end : to};
  }
}
