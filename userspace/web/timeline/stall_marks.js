// The stalls of /api/v1/timeline, as marks above the chart.
import {button, printable} from '../common/dom.js';
import {selectorOfLabels} from '../common/selector.js';
import {shownState, titleOfState} from '../common/states.js';
import {formatTime} from '../app/time_range.js';
import {formatSeconds} from '../common/units.js';

/**
 * @typedef {object} Stall
 * @property {number} start_unix_seconds
 * @property {number} seconds
 * @property {string} [thread]
 * @property {string} [process]
 * @property {string} [service_name]
 * @property {string} [state]
 * @property {string} [function]
 */

/**
 * The target that has stalled.
 * @param {Stall} stall
 */
export function targetOfStall({service_name: service, process}) {
  return selectorOfLabels(service ? {service_name: service} : {process});
}

/**
 * Of stalls that are too close to tell apart, the longest gets the mark.
 * @param {Stall[]} stalls
 * @param {import('../app/time_range.js').TimeSpan} axis
 * @param {number} closest As a share of the axis.
 * @param {(stall: Stall) => void} open
 */
export function stallMarks(stalls, {from, to}, closest, open) {
  /** @type {{stall: Stall, share: number, hidden: number}[]} */
  const marks = [];
  for (const stall of [...stalls].sort((a, b) => b.seconds - a.seconds)) {
    const share = Math.min(Math.max((stall.start_unix_seconds - from) / (to - from), 0), 1);
    const near = marks.find((mark) => Math.abs(mark.share - share) < closest);
    if (near) near.hidden++;
    else marks.push({stall, share, hidden: 0});
  }
  return marks.sort((a, b) => a.share - b.share).map(({stall, share, hidden}) => {
    const title = printable([
      `Stall of ${formatSeconds(stall.seconds)} at ${formatTime(stall.start_unix_seconds)}`,
      stall.service_name || stall.process, stall.thread, titleOfState(shownState(stall.state ?? '', false)),
      stall.function, hidden > 0 && `and ${hidden} shorter`,
    ].filter(Boolean).join(' · '));
    const mark = button({className: 'plain stall', title, ariaLabel: title}, () => open(stall), '▼');
    mark.style.setProperty('--share', `${100 * share}%`);
    return mark;
  });
}
