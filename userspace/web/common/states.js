// What threads do with their time, and how that is drawn. The colours are in page.css.
import {element} from './dom.js';
import {SCHEMA} from './schema.js';
import {formatSeconds} from './units.js';

/** @typedef {Record<string, number>} StateSeconds */

/** In the order of stacking. All but the last are time that matters. */
export const STATES = [
  ...SCHEMA.states.map(({name, title}) => ({name: name === 'idle' ? 'parked' : name, title})),
  {name: 'idle', title: 'Idle'},
];

export const NOT_IDLE = '{idle!="true"}';

/** @param {Map<string, string>} labels */
export function isIdle(labels) {
  return labels.get('idle') === 'true';
}

/**
 * What a state is drawn as. Only the label `idle` says what is idle: the state of that name is a wait
 * for a condition, which can matter. A foreign profile may have states that this page does not know.
 * @param {string} state
 * @param {boolean} waitsForWork
 */
export function shownState(state, waitsForWork) {
  if (waitsForWork) return 'idle';
  if (state === 'idle') return 'parked';
  return STATES.some(({name}) => name === state) ? state : 'other';
}

/**
 * @param {StateSeconds} seconds
 * @param {StateSeconds} idleSeconds The part of each that is idle.
 */
export function shownSeconds(seconds, idleSeconds = {}) {
  /** @type {StateSeconds} */
  const shown = {};
  for (const [state, all] of Object.entries(seconds)) {
    addSeconds(shown, shownState(state, false), all - (idleSeconds[state] ?? 0));
  }
  addSeconds(shown, 'idle', sumStates(idleSeconds));
  return shown;
}

/**
 * @param {StateSeconds} seconds
 * @param {string} state
 * @param {number} more
 */
export function addSeconds(seconds, state, more) {
  seconds[state] = (seconds[state] ?? 0) + more;
}

/**
 * @param {StateSeconds} seconds
 * @param {(state: string) => boolean} counts
 */
export function sumStates(seconds, counts = () => true) {
  return Object.entries(seconds).reduce((sum, [state, each]) => sum + (counts(state) ? each : 0), 0);
}

/** @param {string} state As it is shown. */
export function titleOfState(state) {
  return STATES.find(({name}) => name === state)?.title ?? state;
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
