// Draws /api/v1/timeline: the mean number of threads in each state, stacked.
import {placeOnAxis, tickAt} from '../common/axis.js';
import {element} from '../common/dom.js';
import {STATES, shownState} from '../common/states.js';
import {localTimeText} from '../app/time_range.js';

/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */

/**
 * @typedef {object} TimelineJson
 * @property {string | null} from
 * @property {string | null} to
 * @property {number} recorded_seconds
 * @property {number} agents That replied.
 * @property {number[][]} recorded Each: a step's end, the nanoseconds recorded, and by how many agents.
 * @property {{name: string}[]} types
 * @property {{labels: {state?: string, idle?: string}, points: number[][]}[]} series
 * @property {import('./stall_marks.js').Stall[]} [stalls]
 */

/**
 * @typedef {object} Step
 * @property {number} from
 * @property {number} to
 * @property {number} recorded Seconds.
 * @property {number} agents That recorded.
 * @property {'whole' | 'partial' | 'gap'} coverage
 */

/**
 * @typedef {object} StateSeries
 * @property {TimeSpan} span
 * @property {Step[]} steps
 * @property {number} agents
 * @property {Map<string, Float64Array>} threads By state, in the order of stacking.
 * @property {import('./stall_marks.js').Stall[]} stalls
 */

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const PIXELS_PER_TICK = 66;
const MAX_TICKS = 9;
const WHOLE_FROM_SHARE = 0.9;
const ROUNDING_SECONDS = 0.05;
const GAP_LABEL_PIXELS = 90;

/**
 * @param {TimelineJson} json Its values are per second of recorded time.
 * @param {TimeSpan} span
 * @param {number} step
 * @returns {StateSeries}
 */
export function readStateSeries(json, span, step) {
  const stepOf = (/** @type {number} */ endNs) => Math.round((endNs / 1e9 - span.from) / step) - 1;
  const recordedOfStep = new Map(json.recorded.map(([end, ...rest]) => [stepOf(end), rest]));
  /** @type {Step[]} */
  const steps = Array.from({length: Math.ceil((span.to - span.from - ROUNDING_SECONDS) / step)}, (_, index) => {
    const [from, to] = [index, index + 1].map((each) => Math.min(span.from + each * step, span.to));
    const [ns = 0, agents = 0] = recordedOfStep.get(index) ?? [];
    const isWhole = agents >= json.agents && ns / 1e9 + ROUNDING_SECONDS >= WHOLE_FROM_SHARE * (to - from);
    return {from, to, recorded: ns / 1e9, agents, coverage: isWhole ? 'whole' : ns > 0 ? 'partial' : 'gap'};
  });
  const columns = json.types.flatMap(({name}, type) => name === 'cpu' || name === 'offcpu' ? type + 1 : []);
  const threads = new Map(STATES.map(({name}) => [name, new Float64Array(steps.length)]));
  for (const {labels, points} of json.series) {
    const counts = threads.get(shownState(labels.state ?? '', labels.idle === 'true')) ?? [];
    for (const point of points) {
      for (const column of columns) counts[stepOf(point[0])] += point[column] / 1e9;
    }
  }
  return {span, steps, agents: json.agents, stalls: json.stalls ?? [],
    threads: new Map([...threads].filter(([, counts]) => counts.some(Boolean)))};
}

/**
 * Marks each run of steps that was not recorded, or only in part.
 * @param {StateSeries} series
 * @param {number} width
 */
function coverageMarks({span, steps}, width) {
  /** @type {(TimeSpan & {coverage: string})[]} */
  const runs = [];
  for (const {from, to, coverage} of steps) {
    if (runs.length > 0 && runs[runs.length - 1].coverage === coverage) runs[runs.length - 1].to = to;
    else runs.push({from, to, coverage});
  }
  return runs.filter(({coverage}) => coverage !== 'whole').map((run) => {
    const hasRoom = (width * (run.to - run.from)) / (span.to - span.from) >= GAP_LABEL_PIXELS;
    const title = element('span', '', run.coverage === 'gap' ? 'Not recorded' : 'Partly recorded');
    return placeOnAxis(element('div', `unrecorded ${run.coverage}`, hasRoom ? title : ''), run, span);
  });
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

/**
 * @param {TimeSpan} span
 * @param {number} width
 */
function timeTicks({from, to}, width) {
  const least = (to - from) / Math.min(Math.max(width / PIXELS_PER_TICK, 1), MAX_TICKS);
  const interval = TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  const zone = new Date(from * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / interval) * interval + zone; time < to; time += interval) {
    const text = localTimeText(time);
    const isDay = interval >= 86400 || (interval >= 3600 && text.endsWith('00:00:00'));
    const tick = tickAt(time, {from, to}, isDay ? text.slice(5, 10) : text.slice(11, interval < 60 ? 19 : 16));
    if (to - time > 0.7 * least) ticks.push(tick);
  }
  return ticks;
}

/**
 * @param {StateSeries} series
 * @param {string[]} states Those to draw.
 * @param {number} width In pixels.
 */
export function drawStateSeries(series, states, width) {
  const {span, steps, threads} = series;
  const tops = new Float64Array(steps.length);
  const layers = [...threads].filter(([state]) => states.includes(state)).map(([state, counts]) => {
    counts.forEach((count, index) => tops[index] += count);
    const outline = Array.from(tops, (top, index) => `V${-top.toPrecision(4)}H${steps[index].to - span.from}`).join('');
    return svgElement('path', {class: `state-${state}`, d: `M0 0${outline}V0z`});
  });
  const highest = tops.some(Boolean) ? Math.max(0.01, ...tops) : 1;
  const unit = 10 ** Math.floor(Math.log10(highest));
  const ceiling = unit * ([1, 1.5, 2, 3, 4, 6, 8].find((factor) => factor * unit >= highest) ?? 10);
  const chart = svgElement('svg', {viewBox: `0 ${-ceiling} ${span.to - span.from} ${ceiling}`, preserveAspectRatio: 'none'});
  chart.append(...layers.reverse());  // Each layer reaches the floor, so the tallest goes behind.
  const scale = [ceiling, ceiling / 2, 0].map((level) => element('span', '', `${Number(level.toPrecision(3))}`));
  return [chart, ...coverageMarks(series, width), element('div', 'scale', ...scale), ...timeTicks(span, width)];
}
