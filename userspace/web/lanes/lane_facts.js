// What a stint of a lane is, and where a click on it leads.
import {openCulprits, viewOfCulprits, waitsAmong} from '../common/causes.js';
import {element} from '../common/dom.js';
import {encodePart} from '../common/recording_part.js';
import {selectorOfLabels} from '../common/selector.js';
import {STATES, stateSwatch} from '../common/states.js';
import {formatSeconds} from '../common/units.js';
import {tooltipRow} from '../flame/tooltip.js';
import {WHOLE_GRAPH, navigate} from '../page/view.js';

/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {import('./lanes.js').Stint} Stint */

const LABEL_TITLES = [['lock', 'Lock'], ['holder', 'Held by'], ['waker', 'Woken by'], ['quota', 'Quota, in cores']];

/**
 * @param {Profile} profile
 * @param {Stint} stint
 */
function culpritsOfStint(profile, {sample, state}) {
  const [wait] = waitsAmong(profile, [sample]);
  const own = wait ? viewOfCulprits(wait, true) : null;
  if (own || !wait || STATES[state].name !== 'lock') return own;
  // A JVM's thread wakes by a timer to try a monitor again. Those that queue behind it know the holder.
  const {samples, sites} = profile;
  const alike = waitsAmong(profile, [...samples.stack.keys()].filter((each) => sites[samples.stack[each]] === wait.site))
      .find(({identity}) => identity === wait.identity);
  return alike ? viewOfCulprits(alike, false) : null;
}

/** @param {Map<string, string>} labels */
export function describeLane(labels) {
  const process = labels.get('service_name') ?? labels.get('process');
  return [labels.get('thread') || '[no name]', labels.has('tid') && `tid ${labels.get('tid')}`, process, labels.get('node')]
      .filter(Boolean).join(' · ');
}

/**
 * @param {Profile} profile
 * @param {Stint} stint
 * @param {string} action How to follow it, such as "Click".
 */
export function describeStint(profile, stint, action) {
  const {samples, labelSets, sites} = profile;
  const labels = labelSets[samples.labels[stint.sample]];
  const {name, title} = STATES[stint.state];
  const isWhole = stint.isTimed && stint.density > 0.9;
  const when = isWhole ? `${formatSeconds(stint.to - stint.from)}, from ${stint.from.toFixed(3)} s` :
      `sampled near ${Math.max((stint.from + stint.to) / 2, 0).toFixed(3)} s`;
  return [
    element('strong', '', describeLane(labels)),
    element('table', '', tooltipRow(element('span', '', stateSwatch(name), title), when),
        tooltipRow('In', sites[samples.stack[stint.sample]]),
        ...LABEL_TITLES.flatMap(([key, heading]) => labels.has(key) ? tooltipRow(heading, labels.get(key) ?? '') : [])),
    element('small', '', `${action} for ${culpritsOfStint(profile, stint) ? 'its culprit\'s' : 'its'} stack`),
  ];
}

/**
 * Shows the culprits of a wait while it lasted. Anything else leads to the thread's own stacks.
 * @param {Profile} profile
 * @param {Stint} stint
 */
export function openStint(profile, stint) {
  const part = encodePart(stint);
  const culprits = culpritsOfStint(profile, stint);
  if (culprits) return openCulprits({...culprits, part});
  const labels = profile.labelSets[profile.samples.labels[stint.sample]];
  const [tid, thread, node, peer] = ['tid', 'thread', 'node', 'peer'].map((key) => labels.get(key));
  const type = profile.types.some(({name}) => name === 'wall') ? 'wall' : '';
  navigate({...WHOLE_GRAPH, view: 'flame', part, type, by: 'state', idle: '',
    filter: selectorOfLabels({thread: thread?.includes('\ufffd') ? '' : thread, tid, node, peer})});
}
