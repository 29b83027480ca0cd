// The report of analysis/report.h: what looks wrong, where the time went, and how far to trust it.
import {button, clipped, element, fill} from './dom.js';
import {functionName} from './long_names.js';
import {stateBar, stateLegend, sumStates} from './states.js';
import {formatAmount, formatCount, formatSeconds, formatShare} from './units.js';
import {WHOLE_GRAPH, navigate} from './view.js';

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} summary
 * @property {string} [advice]
 * @property {string} [process]
 * @property {number} [pid]
 * @property {string} [node]
 * @property {number} seconds
 * @property {string} [selector]
 * @property {string} [type]
 * @property {string[]} [stack] Innermost first.
 */

/**
 * Of a process, or of a group of its threads.
 * @typedef {object} Times
 * @property {string} [name]
 * @property {string} [process]
 * @property {number} [pid]
 * @property {string} [selector]
 * @property {number} threads
 * @property {import('./states.js').StateSeconds} state_seconds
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
 * @property {{judged: boolean, samples?: number, lost_samples: number, truncated_share: number, notes: string[]}} trust
 */

const FINDING_TITLES = new Map(Object.entries({
  pinned_thread: 'Pinned thread', skew: 'Skew', gc: 'Garbage collection', jit: 'JIT compilation',
  lock: 'Contended lock', stuck: 'Stuck thread', runqueue: 'Waiting for a CPU', syscall: 'System call',
  allocation: 'Allocation', stopped: 'Stopped',
}));
const SHOWN_FRAMES = 6;
const SHOWN_PROCESSES = 8;
const SHOWN_GROUPS = 5;

/** @param {Partial<import('./view.js').View>} change */
function openEvidence(change) {
  navigate({...WHOLE_GRAPH, view: 'flame', by: '', idle: '', search: '', reversed: '', ...change});
}

/** @param {Finding} finding */
function findingCard({kind, summary, advice, process, pid, node, selector = '', type = '', stack = []}) {
  const place = [process, pid && `pid ${pid}`, node].filter(Boolean).join(' · ');
  const frames = stack.slice(0, SHOWN_FRAMES).map((name) => element('li', '', functionName(name)));
  if (stack.length > SHOWN_FRAMES) frames.push(element('li', 'muted', `… ${stack.length - SHOWN_FRAMES} more`));
  return element('li', 'card finding',
      element('div', '',
          element('p', 'finding-head', element('span', 'badge', FINDING_TITLES.get(kind) ?? kind), clipped('muted', place)),
          element('h3', '', summary),
          element('p', 'muted', advice ?? ''),
          button('link', () => openEvidence({filter: selector, type}), 'Show in the flame graph →')),
      element('ol', {className: 'stack', ariaLabel: 'Stack, innermost first'}, ...frames));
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
 * @param {number} fullSeconds
 */
function timesRow({name, process, pid, selector = '', threads, state_seconds: seconds, idle_seconds: idle, groups}, fullSeconds) {
  const waits = sumStates(seconds, (state) => state !== 'running');
  return button(`row plain ${groups ? 'process' : 'group'}`,
      () => openEvidence({filter: selector, ...(waits > 0 ? {type: 'wall', by: 'state', idle: 'hide'} : {type: ''})}),
      element('span', 'name', clipped('', name ?? process ?? 'All'), element('small', '', `${pid ?? ''}`)),
      element('span', 'number muted', threads ? threads.toLocaleString('en-US') : ''),
      element('span', 'bar-cell', stateBar(seconds, fullSeconds)),
      element('span', 'number', formatSeconds(seconds.running ?? 0)),
      element('span', 'number', formatSeconds(waits)),
      element('span', 'number muted', formatSeconds(idle)));
}

/** @param {Times[]} processes */
function timesSection(processes) {
  if (processes.length === 0) return [];
  const fullSeconds = Math.max(...processes.map((process) => sumStates(process.state_seconds)));
  const blocks = processes.map((process) => {
    const groups = process.groups && process.groups.length > 1 ? process.groups : [];
    return element('div', 'block', timesRow({...process, groups}, fullSeconds),
        ...foldAfter(groups.map((group) => timesRow(group, fullSeconds)), SHOWN_GROUPS, 'group'));
  });
  const numbers = (/** @type {string[]} */ ...titles) => titles.map((title) => element('span', 'number', title));
  return [
    element('div', 'heading', element('h2', '', 'Where the time went'),
        stateLegend(processes.map((process) => process.state_seconds))),
    element('div', {id: 'times', className: 'card'},
        element('div', 'row head', element('span', 'name', 'Process and threads'), ...numbers('Threads'),
            element('span', 'bar-cell', 'Time by state, without waiting for work'), ...numbers('CPU', 'Waiting', 'Idle')),
        ...foldAfter(blocks, SHOWN_PROCESSES, '')),
  ];
}

/** @param {Hotspots} hotspots */
function hotspotsCard({title, type, unit, total, rows}) {
  return element('div', 'card', element('h3', 'row head', title), ...rows.map(({name, amount}) => {
    const share = element('span', 'number share', formatShare(amount, total));
    share.style.setProperty('--share', `${(100 * amount) / total}%`);
    return button('row plain', () => openEvidence({type, search: name}), functionName(name),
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
  return element('div', {id: 'trust', className: 'muted'}, element('h2', '', 'How far to trust this'),
      element('p', '', facts.filter(Boolean).join(' · ')), ...trust.notes.map((note) => element('p', '', note)));
}

/** @param {Report} report */
function whyNoFindings({processes, hotspots, trust}) {
  if (processes.length + hotspots.length === 0) {
    return ['There are no samples. The target was idle, or the selector matched nothing.'];
  }
  if (!trust.judged) return [element('strong', '', 'Too little data for findings. '), trust.notes[0] ?? ''];
  return [element('strong', '', 'Nothing stands out. '),
    'No thread is pinned, stuck or stopped, and no lock, collector, system call or run queue takes much of the time.'];
}

export class FindingsView {
  root = element('div', {id: 'findings', className: 'sheet', tabIndex: -1});
  /** @type {Report | null} */ #report = null;

  focus() {
    this.root.focus({preventScroll: true});
  }

  /** @param {Report} report */
  show(report) {
    if (report === this.#report) return;
    this.#report = report;
    const {findings, processes, hotspots} = report;
    const calm = element('p', 'card calm', ...whyNoFindings(report));
    fill(this.root, findings.length > 0 ? element('ol', '', ...foldAfter(findings.map(findingCard), 3, '')) : calm,
        ...timesSection(processes), element('div', 'hotspots', ...hotspots.map(hotspotsCard)), trustSection(report));
  }
}
