// The report of analysis/report.h: what looks wrong, where the time went, and how far to trust it.
import {button, clipped, element, fill} from '../common/dom.js';
import {causeFacts, holderRows, stackList} from './finding_causes.js';
import {functionName} from '../common/long_names.js';
import {NO_SAMPLES, hasWaits} from '../common/sample_types.js';
import {SCHEMA} from '../common/schema.js';
import {conditionsOf, joinSelectors} from '../common/selector.js';
import {shownSeconds, stateBar, stateLegend, sumStates} from '../common/states.js';
import {formatAmount, formatCount, formatSeconds, formatShare} from '../common/units.js';
import {WHOLE_GRAPH, currentView, navigate} from '../page/view.js';

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} summary
 * @property {string} [advice]
 * @property {string} [process]
 * @property {number} [pid]
 * @property {string} [node]
 * @property {string} [service_name]
 * @property {string} [pod]
 * @property {number} seconds
 * @property {string} [selector]
 * @property {string} [type]
 * @property {string} [function] The one in `stack` that is blamed.
 * @property {string[]} [stack] Innermost first.
 * @property {string} [lock]
 * @property {import('./finding_causes.js').Holder} [holder]
 * @property {import('./finding_causes.js').Holder[]} [chain]
 * @property {string[]} [threads] Of a deadlock.
 * @property {number} [start_unix_seconds] Of the longest stall.
 * @property {number} [longest_seconds]
 * @property {number} [quota_cores]
 * @property {Record<string, number>} [neighbours] CPU seconds, by service.
 */

/**
 * How a page names a moment, and which change of view goes there.
 * @typedef {(span: import('../app/time_range.js').TimeSpan) => {title: string, view: () => Partial<View>}} MomentFinder
 */

/** @typedef {import('../page/view.js').View} View */

/**
 * Of a process, or of a group of its threads.
 * @typedef {object} Times
 * @property {string} [name]
 * @property {string} [process]
 * @property {number} [pid]
 * @property {string} [node]
 * @property {string} [service_name]
 * @property {string} [pod]
 * @property {string} [selector]
 * @property {number} threads
 * @property {import('../common/states.js').StateSeconds} state_seconds
 * @property {number} idle_seconds
 * @property {Times[]} [groups]
 */

/**
 * @typedef {object} Hotspots
 * @property {string} title
 * @property {string} type
 * @property {string} unit
 * @property {number} total
 * @property {{name: string, amount: number}[]} rows
 */

/**
 * @typedef {object} Report
 * @property {number} duration_seconds
 * @property {Finding[]} findings
 * @property {Times[]} processes
 * @property {Hotspots[]} hotspots
 * @property {Trust} trust
 */

/**
 * @typedef {object} Trust
 * @property {{kind: string, note: string}[]} blind_spots What may hide a finding. `notes` has them too.
 * @property {number} [samples]
 * @property {number} lost_samples
 * @property {number} truncated_share
 * @property {string[]} notes
 */

const FINDING_TITLES = new Map(Object.entries({
  pinned_thread: 'Pinned thread', skew: 'Skew', gc: 'Garbage collection', jit: 'JIT compilation',
  lock: 'Contended lock', stuck: 'Stuck thread', runqueue: 'Waiting for a CPU', syscall: 'System call',
  allocation: 'Allocation', stopped: 'Stopped', deadlock: 'Deadlock', stall: 'Stall', throttled: 'CPU quota',
}));
// These count one function's stacks. The others count all that their selector chooses.
const KINDS_OF_ONE_SITE = new Set(['lock', 'stuck', 'stall', 'allocation']);
// Where the others strike is chance, so the report's table of waits blames them on no function.
const STATES_OF_NO_SITE = SCHEMA.states.filter((state) => !state.isCausedByStack).map(({name}) => name);
const WAITS_OF_SITES = `{state!~"${STATES_OF_NO_SITE.join('|')}"}`;
const SHOWN_PROCESSES = 8;
const SHOWN_GROUPS = 5;

/** Only the agent can report on a part of a recording. A page's report is of the whole, and so is its evidence. */
function timeOfReport() {
  return currentView().capture ? {} : {part: ''};
}

/** @param {Partial<View>} change */
function openEvidence(change) {
  // What the target says already would only be more chips.
  const {selector, capture} = currentView();
  const known = conditionsOf(capture ? '' : selector).map(({text}) => text);
  const filter = joinSelectors(...conditionsOf(change.filter ?? '').flatMap(({text}) => known.includes(text) ? [] : text));
  navigate({...WHOLE_GRAPH, ...timeOfReport(), view: 'flame', by: '', idle: '', search: '', reversed: '', ...change, filter});
}

/**
 * The service comes first, as in the list of targets: every JVM's process is called "java".
 * @param {Finding | Times} owner
 * @param {boolean} manyNodes
 */
function namesOfProcess({service_name: service, process, pod, pid, node}, manyNodes) {
  return [...new Set([service, process, pod, pid && `pid ${pid}`, manyNodes && node].flatMap((name) => name || []))];
}

/**
 * @param {Finding} finding
 * @param {boolean} manyNodes
 * @param {MomentFinder} findMoment
 */
function findingCard(finding, manyNodes, findMoment) {
  const {kind, summary, advice, selector = '', type = '', function: blamed = '', start_unix_seconds: from} = finding;
  const moment = from === undefined ? null : findMoment({from, to: from + (finding.longest_seconds ?? finding.seconds)});
  const place = namesOfProcess(finding, manyNodes).join(' · ');
  // The line above it names the service already, a time is told as elsewhere on the page, and a number
  // stays with its unit.
  const headline = summary.replace(`${finding.service_name}: `, '')
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z(, [\d.]+ s into the recording)?/, (time) => moment?.title ?? time)
      .replace(/(\d) (?=%|m?s\b)/g, '$1\u00a0');
  const evidence = {filter: selector, type, [KINDS_OF_ONE_SITE.has(kind) ? 'site' : 'mark']: blamed};
  return element('li', 'card finding',
      element('div', '',
          element('p', 'finding-head', element('span', 'badge', FINDING_TITLES.get(kind) ?? kind), clipped('muted', place)),
          element('h3', '', headline),
          element('p', 'muted', advice ?? ''),
          causeFacts(finding),
          element('p', 'finding-links', button('link', () => openEvidence(evidence), 'Show in the flame graph →'),
              moment ? button('link moment', () => openEvidence({...evidence, ...moment.view()}), `Go to ${moment.title} →`) : '')),
      stackList(finding), ...holderRows(finding, () => moment?.view() ?? timeOfReport()));
}

/**
 * The first few of some elements, and a button for the rest.
 * @param {HTMLElement[]} rows
 * @param {number} count
 * @param {string} className
 */
function foldAfter(rows, count, className) {
  if (rows.length <= count + 1) return rows;
  const more = button(`row link ${className}`, () => more.replaceWith(...rows.slice(count)), `${rows.length - count} more`);
  return [...rows.slice(0, count), more];
}

/**
 * @param {Times} times
 * @param {string[]} names The first is the row's, and the others tell it from its like.
 * @param {number} fullSeconds
 */
function timesRow({selector = '', threads, state_seconds: seconds, idle_seconds: idle, groups}, [name, ...more], fullSeconds) {
  const waits = sumStates(seconds, (state) => state !== 'running');
  return button(`row plain ${groups ? 'process' : 'group'}`,
      () => openEvidence({filter: selector, ...(waits > 0 ? {type: 'wall', by: 'state', idle: 'hide'} : {type: ''})}),
      element('span', 'name', clipped('', name ?? 'All'), element('small', 'clipped', more.join(' · '))),
      element('span', 'number muted thread-count', threads ? threads.toLocaleString('en-US') : ''),
      element('span', 'bar-cell', stateBar(shownSeconds(seconds), fullSeconds)),
      element('span', 'number', formatSeconds(seconds.running ?? 0)),
      element('span', 'number', formatSeconds(waits)),
      element('span', 'number muted idle-time', formatSeconds(idle)));
}

/**
 * @param {Times[]} processes
 * @param {boolean} manyNodes
 */
function timesSection(processes, manyNodes) {
  if (processes.length === 0) return [];
  const fullSeconds = Math.max(...processes.map((process) => sumStates(process.state_seconds)));
  const blocks = processes.map((process) => {
    const groups = process.groups && process.groups.length > 1 ? process.groups : [];
    return element('div', 'block', timesRow({...process, groups}, namesOfProcess(process, manyNodes), fullSeconds),
        ...foldAfter(groups.map((group) => timesRow(group, [group.name ?? ''], fullSeconds)), SHOWN_GROUPS, 'group'));
  });
  const titles = [['name', 'Process and threads'], ['number thread-count', 'Threads'],
    ['bar-cell', 'Time by state, without waiting for work'], ['number', 'CPU'], ['number', 'Waiting'], ['number idle-time', 'Idle']];
  return [
    element('div', 'heading', element('h2', '', 'Where the time went'),
        stateLegend(processes.map((process) => shownSeconds(process.state_seconds)))),
    element('div', {id: 'times', className: 'card'},
        element('div', 'row head', ...titles.map(([className, title]) => element('span', className, title))),
        ...foldAfter(blocks, SHOWN_PROCESSES, '')),
  ];
}

/**
 * Time on a CPU and plain counts are the leaf's, and all else is its site's.
 * @param {Hotspots} hotspots
 * @param {string} name
 */
function openHotspot({type, unit}, name) {
  if (name === '[stopped]') return openEvidence({type, filter: '{state="stopped"}'});
  if (type === 'cpu' || unit === 'count') return openEvidence({type, mark: name});
  return openEvidence({type, site: name, ...(hasWaits(type) && {idle: 'hide', filter: WAITS_OF_SITES})});
}

/** @param {Hotspots} hotspots */
function hotspotsCard(hotspots) {
  const {title, unit, total, rows} = hotspots;
  return element('div', 'card', element('h3', 'row head', title), ...rows.map(({name, amount}) => {
    const share = element('span', 'number share', formatShare(amount, total));
    share.style.setProperty('--share', `${(100 * amount) / total}%`);
    return button('row plain', () => openHotspot(hotspots, name), functionName(name),
        element('span', 'number', formatAmount(amount, {name: '', unit})), share);
  }));
}

/** @param {Report} report */
function trustSection({duration_seconds: seconds, trust}) {
  const facts = [
    seconds > 0 && `${formatSeconds(seconds)} recorded`,
    trust.samples !== undefined && formatCount(trust.samples, 'CPU sample'),
    `${trust.lost_samples.toLocaleString('en-US')} lost`,
    `${formatShare(trust.truncated_share, 1)} of the time in cut stacks`,
  ];
  const notes = trust.notes.filter((note) => !trust.blind_spots.some((spot) => spot.note === note));
  return element('div', {id: 'trust', className: 'muted'}, element('h2', '', 'How far to trust this'),
      element('p', '', facts.filter(Boolean).join(' · ')), ...notes.map((note) => element('p', '', note)));
}

/**
 * "Nothing stands out" is said only by a report that saw everything.
 * @param {Report} report
 */
function conclusionCard({findings, processes, hotspots, trust}) {
  const card = (/** @type {string} */ title, /** @type {string[]} */ ...notes) =>
    element('div', {id: 'verdict', className: 'card'}, element('h3', '', title), ...notes.map((note) => element('p', 'muted', note)));
  if (processes.length + hotspots.length === 0) return card('Nothing to judge', NO_SAMPLES);
  const blind = trust.blind_spots.map(({note}) => note);
  if (findings.length > 0) return blind.length > 0 ? card('There may be more that this report cannot see', ...blind) : '';
  if (blind.length > 0) return card('This report cannot tell whether anything is wrong', ...blind);
  return card('Nothing stands out',
      'No thread is pinned, stuck, stalled or stopped, and no lock, collector, system call, quota or run queue takes enough time for a finding.');
}

export class FindingsView {
  root = element('div', {id: 'findings', className: 'sheet', tabIndex: -1});
  /** @type {Report | null} */ #report = null;

  focus() {
    this.root.focus({preventScroll: true});
  }

  /**
   * @param {Report} report
   * @param {MomentFinder} findMoment
   */
  show(report, findMoment) {
    if (report === this.#report) return;
    this.#report = report;
    const {findings, processes, hotspots} = report;
    const manyNodes = new Set(processes.map(({node}) => node)).size > 1;
    const cards = findings.map((finding) => findingCard(finding, manyNodes, findMoment));
    fill(this.root, cards.length > 0 ? element('ol', '', ...foldAfter(cards, 3, '')) : '', conclusionCard(report),
        ...timesSection(processes, manyNodes), element('div', 'hotspots', ...hotspots.map(hotspotsCard)),
        trustSection(report));
  }
}
