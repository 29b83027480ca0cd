// Below the graph: the longest waits in it, each with what ended it and the way to its culprits.
import {describeWakers, openCulprits, viewOfCulprits} from '../common/causes.js';
import {button, clipped, element, fill} from '../common/dom.js';
import {functionName} from '../common/long_names.js';
import {conditionsOf} from '../common/selector.js';
import {isIdle, shownState, stateSwatch, titleOfState} from '../common/states.js';
import {formatSeconds} from '../common/units.js';
import {currentView} from '../page/view.js';

/** @typedef {import('../common/causes.js').Wait} Wait */

const SHOWN_WAITS = 3;

/**
 * If the graph tells threads apart, so do the culprits.
 * @param {Wait} wait
 */
export function culpritsInGraph(wait) {
  const {selector, filter, cause, by} = currentView();
  const labels = [...[selector, filter, cause].flatMap(conditionsOf).map(({label}) => label), ...by.split(',')];
  return viewOfCulprits(wait, labels.includes('thread') || labels.includes('tid'));
}

/**
 * Nobody is to blame for a wait for work.
 * @param {Wait} wait
 */
export function leadTo({labels}) {
  return isIdle(labels) ? 'Waker →' : 'Culprit →';
}

/** @param {Wait} wait */
function waitRow(wait) {
  const {site, labels, ns} = wait;
  const state = shownState(labels.get('state') ?? '', isIdle(labels));
  const cells = [
    element('span', 'number', formatSeconds(ns / 1e9)),
    element('span', 'wait-state', stateSwatch(state), titleOfState(state)), functionName(site),
    clipped('muted wakers', [labels.get('lock'), describeWakers(wait)].filter(Boolean).join(' · ')),
  ];
  const culprits = culpritsInGraph(wait);
  return culprits ? button('row plain', () => openCulprits(culprits), ...cells, element('span', 'lead', leadTo(wait))) :
      element('div', 'row', ...cells, element('span', 'lead muted', 'No culprit'));
}

export class WaitList {
  root = element('div', {id: 'waits', role: 'group', ariaLabel: 'The longest waits in the graph', hidden: true});

  /** @param {Wait[]} waits */
  show(waits) {
    this.root.hidden = waits.length === 0;
    const mattering = waits.filter(({labels}) => !isIdle(labels));
    fill(this.root, ...(mattering.length > 0 ? mattering : waits).slice(0, SHOWN_WAITS).map(waitRow));
  }
}
