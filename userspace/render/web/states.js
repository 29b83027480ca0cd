// What threads do with their time, and how that is drawn. The colours are in page.css.
import {element} from './dom.js';
import {formatSeconds} from './units.js';

/** @typedef {Record<string, number>} StateSeconds */

/** In the order of stacking. In an `idle` one, a thread is as a rule waiting for work. */
export const STATES = [
  {name: 'running', title: 'Running', idle: false},
  {name: 'runqueue', title: 'Run queue', idle: false},
  {name: 'interrupt', title: 'Interrupts', idle: false},
  {name: 'lock', title: 'Lock', idle: false},
  {name: 'disk', title: 'Disk', idle: false},
  {name: 'gc_pause', title: 'GC pause', idle: false},
  {name: 'safepoint', title: 'Safepoint', idle: false},
  {name: 'stopped', title: 'Stopped', idle: false},
  {name: 'network', title: 'Network', idle: false},
  {name: 'pipe', title: 'Pipe', idle: true},
  {name: 'sleep', title: 'Sleep', idle: true},
  {name: 'poll', title: 'Poll', idle: true},
  {name: 'other', title: 'Other', idle: true},
  {name: 'idle', title: 'Idle', idle: true},
];
export const IDLE_STATES = new Set(STATES.filter(({idle}) => idle).map(({name}) => name));

/**
 * A foreign profile or a newer peer may have states that this page does not know.
 * @param {string} name
 */
export function knownState(name) {
  return STATES.some((state) => state.name === name) ? name : 'other';
}

/**
 * @param {StateSeconds} seconds
 * @param {(state: string) => boolean} counts
 */
export function sumStates(seconds, counts = () => true) {
  return Object.entries(seconds).reduce((sum, [state, each]) => sum + (counts(state) ? each : 0), 0);
}

/** @param {string} state */
export function stateSwatch(state) {
  return element('i', `swatch state-${state}`);
}

/**
 * @param {StateSeconds} seconds
 * @param {number} fullSeconds What the whole width stands for.
 */
export function stateBar(seconds, fullSeconds) {
  const present = STATES.filter(({name}) => seconds[name] > 0);
  const label = present.map(({name, title}) => `${title} ${formatSeconds(seconds[name])}`);
  return element('span', {className: 'bar', role: 'img', title: label.join('\n')},
      ...present.map(({name}) => {
        const part = element('i', `state-${name}`);
        part.style.width = `${(100 * seconds[name]) / fullSeconds}%`;
        return part;
      }));
}

/** @param {StateSeconds[]} rows */
export function stateLegend(rows) {
  return element('ul', {className: 'legend', ariaLabel: 'States'},
      ...STATES.filter(({name}) => rows.some((seconds) => seconds[name] > 0))
          .map(({name, title}) => element('li', '', stateSwatch(name), title)));
}
