// Draws /api/v1/timeline: the mean number of threads in each state, stacked.
import {element} from './dom.js';
import {STATES, knownState} from './states.js';
import {localTimeText} from './time_range.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */

/**
 * @typedef {object} TimelineJson
 * @property {string | null} from
 * @property {string | null} to
 * @property {{name: string}[]} types
 * @property {{labels: {state?: string}, points: number[][]}[]} series
 */

/**
 * @typedef {object} StateSeries
 * @property {TimeSpan} span The steps that hold history; without any, what was asked for.
 * @property {TimeSpan | null} covered
 * @property {number} step In seconds.
 * @property {Map<string, Float64Array>} threads By state, in the order of stacking.
 */

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const MAX_TICKS = 9;

/**
 * @param {TimelineJson} json
 * @param {TimeSpan} asked
 * @param {number} step
 * @returns {StateSeries}
 */
export function readStateSeries(json, asked, step) {
  const [start, end] = [json.from, json.to].map((time) => Date.parse(time ?? '') / 1000);
  const held = {from: Math.max(start, asked.from), to: Math.min(end, asked.to)};
  const covered = held.from < held.to ? held : null;
  const onGrid = (/** @type {number} */ time, /** @type {(x: number) => number} */ round) =>
    asked.from + round((time - asked.from) / step) * step;
  const span = covered ? {from: onGrid(covered.from, Math.floor), to: onGrid(covered.to, Math.ceil)} : asked;
  const columns = json.types.flatMap(({name}, type) => name === 'cpu' || name === 'offcpu' ? type + 1 : []);
  const threads = new Map(STATES.map(({name}) => [name, new Float64Array(Math.round((span.to - span.from) / step))]));
  for (const {labels, points} of covered ? json.series : []) {
    const counts = threads.get(knownState(labels.state ?? '')) ?? [];
    for (const point of points) {
      const index = Math.round((point[0] / 1e9 - span.from) / step) - 1;
      if (index < 0 || index >= counts.length) continue;
      // Windows count whole, so the first and the last step hold more or less time than the others.
      const from = span.from + index * step;
      const seconds = (index === counts.length - 1 ? end : from + step) - (index === 0 ? start : from);
      for (const column of columns) counts[index] += point[column] / 1e9 / Math.max(seconds, step / 100);
    }
  }
  return {span, covered, step, threads: new Map([...threads].filter(([, counts]) => counts.some(Boolean)))};
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function svgElement(tag, attributes) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** @param {TimeSpan} span */
function timeTicks({from, to}) {
  const least = (to - from) / MAX_TICKS;
  const interval = TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  const zone = new Date(from * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / interval) * interval + zone; time < to; time += interval) {
    const text = localTimeText(time);
    const isDay = interval >= 86400 || (interval >= 3600 && text.endsWith('00:00:00'));
    const tick = element('span', 'tick', isDay ? text.slice(5, 10) : text.slice(11, interval < 60 ? 19 : 16));
    tick.style.left = `${(100 * (time - from)) / (to - from)}%`;
    if (to - time > (to - from) / 16) ticks.push(tick);
  }
  return ticks;
}

/**
 * @param {StateSeries} series
 * @param {string[]} states Those to draw.
 */
export function drawStateSeries({span, step, threads}, states) {
  const tops = new Float64Array(Math.round((span.to - span.from) / step));
  const layers = [...threads].filter(([state]) => states.includes(state)).map(([state, counts]) => {
    counts.forEach((count, index) => tops[index] += count);
    const outline = Array.from(tops, (top) => `V${-top.toPrecision(4)}h1`).join('');
    return svgElement('path', {class: `state-${state}`, d: `M0 0${outline}V0z`});
  });
  const highest = tops.some(Boolean) ? Math.max(0.01, ...tops) : 1;
  const unit = 10 ** Math.floor(Math.log10(highest));
  const ceiling = unit * ([1, 1.5, 2, 3, 4, 6, 8].find((factor) => factor * unit >= highest) ?? 10);
  const chart = svgElement('svg', {viewBox: `0 ${-ceiling} ${tops.length} ${ceiling}`, preserveAspectRatio: 'none'});
  chart.append(...layers.reverse());  // Each layer reaches the floor, so the tallest goes behind.
  const scale = [ceiling, ceiling / 2, 0].map((level) => element('span', '', `${Number(level.toPrecision(3))}`));
  return [chart, element('div', 'scale', ...scale), ...timeTicks(span)];
}
