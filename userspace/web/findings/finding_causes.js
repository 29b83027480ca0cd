// What a finding says of its cause: who kept the threads waiting, for what, and when.
import {openCulprits} from '../common/causes.js';
import {button, element} from '../common/dom.js';
import {functionName} from '../common/long_names.js';
import {STATES, shownSeconds, stateSwatch} from '../common/states.js';
import {formatSeconds} from '../common/units.js';

/** @typedef {import('./findings_view.js').Finding} Finding */

/**
 * A thread that kept others waiting.
 * @typedef {object} Holder
 * @property {string} [thread]
 * @property {string} [process]
 * @property {number} [pid]
 * @property {string} [function] The one in `stack` that is blamed.
 * @property {string[]} [stack] Innermost first.
 * @property {import('../common/states.js').StateSeconds} state_seconds What it did meanwhile.
 * @property {string} [selector]
 * @property {string} [type]
 */

const SHOWN_FRAMES = 6;

/**
 * The frames around the blamed one, which can lie far from the innermost.
 * @param {{stack?: string[], function?: string}} owner
 */
export function stackList({stack = [], function: blamed = ''}) {
  const first = Math.max(0, Math.min(stack.indexOf(blamed) - SHOWN_FRAMES + 2, stack.length - SHOWN_FRAMES));
  const left = (/** @type {number} */ count) => count > 0 ? [element('li', 'muted', `… ${count} more`)] : [];
  return element('ol', {className: 'stack', ariaLabel: 'Stack, innermost first'}, ...left(first),
      ...stack.slice(first, first + SHOWN_FRAMES).map((name) => element('li', name === blamed ? 'blamed' : '', functionName(name))),
      ...left(stack.length - first - SHOWN_FRAMES));
}

/** @param {Finding} finding */
export function causeFacts({lock, threads, quota_cores: quota, neighbours = {}}) {
  const busiest = Object.entries(neighbours).sort(([, a], [, b]) => b - a);
  const facts = [
    ['Lock', lock], ['In the cycle', threads?.join(', ')], ['Quota', quota && `${quota} ${quota === 1 ? 'core' : 'cores'}`],
    ['Had the CPU', busiest.map(([name, seconds]) => `${name} ${formatSeconds(seconds)}`).join(', ')],
  ];
  return element('dl', 'cause-facts', ...facts.flatMap(([title, text]) =>
    text ? [element('dt', 'muted', String(title)), element('dd', '', text)] : []));
}

/**
 * The culprit, and then whoever kept each waiting in turn.
 * @param {Finding} finding
 * @param {() => Partial<import('../page/view.js').View>} scope The time that the finding is about.
 */
export function holderRows({holder, chain = [], pid}, scope) {
  return (holder ? [holder, ...chain] : []).flatMap((each, index) => {
    const {thread, process, selector, type = '', function: mark = ''} = each;
    const seconds = shownSeconds(each.state_seconds);
    const states = STATES.filter(({name}) => seconds[name] > 0).sort((a, b) => seconds[b.name] - seconds[a.name]);
    const place = each.pid === pid ? '' : [process, each.pid && `pid ${each.pid}`].filter(Boolean).join(' · ');
    const open = () => openCulprits({...scope(), cause: selector, type, mark});
    return [
      element('div', 'holder',
          element('p', '', element('span', 'muted', index === 0 ? 'Kept waiting by ' : 'Which waited for '),
              element('strong', '', thread ?? '[no name]'), ' ', element('span', 'muted', place)),
          element('ul', {className: 'legend', ariaLabel: 'What it did meanwhile'}, ...states.map(({name, title}) =>
            element('li', '', stateSwatch(name), `${title} ${formatSeconds(seconds[name])}`))),
          selector ? button('link', open, 'Show the culprit\'s stack →') : ''),
      stackList(each),
    ];
  });
}
