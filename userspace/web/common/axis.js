// What the timeline and the lanes lay over their axes of time.
import {element} from './dom.js';

/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */

export const MIN_DRAG_PIXELS = 4;

/**
 * Lays an element over a part of the axis.
 * @param {HTMLElement} cover
 * @param {TimeSpan} part
 * @param {TimeSpan} axis
 */
export function placeOnAxis(cover, part, axis) {
  const percent = (/** @type {number} */ time) => 100 * Math.min(Math.max((time - axis.from) / (axis.to - axis.from), 0), 1);
  Object.assign(cover.style, {left: `${percent(part.from)}%`, right: `${100 - percent(part.to)}%`});
  return cover;
}

/**
 * @param {number} time
 * @param {TimeSpan} axis
 * @param {string} text
 */
export function tickAt(time, {from, to}, text) {
  const tick = element('span', 'tick', text);
  tick.style.left = `${(100 * (time - from)) / (to - from)}%`;
  return tick;
}
