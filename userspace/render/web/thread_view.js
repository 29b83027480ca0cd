// One bar of states for each thread.
import {button, clipped, element, fill, searchField, setOptions} from './dom.js';
import {threadName} from './long_names.js';
import {RowList} from './row_list.js';
import {compileQuery} from './search.js';
import {selectorOfLabels} from './selector.js';
import {IDLE_STATES, STATES, knownState, stateBar, stateLegend, sumStates} from './states.js';
import {formatCount, formatSeconds, formatShare} from './units.js';
import {WHOLE_GRAPH, navigate, toggleInView} from './view.js';

/**
 * A row of /api/v1/threads. Numbers are null where threads were pooled.
 * @typedef {object} Thread
 * @property {string} thread
 * @property {number | string | null} tid
 * @property {string} process
 * @property {number | string | null} pid
 * @property {{node?: string}} labels
 * @property {import('./states.js').StateSeconds} state_seconds
 * @property {number} [accept_seconds] Of the state `network`, the part that is a wait for work.
 * @property {string[]} [names] All that it had, if `thread` does not stand for nearly all of its time.
 */

const IDLE_BELOW_SHARE = 0.002;
const PINNED_FROM_SHARE = 0.9;
const ONE_NAME_FROM_SHARE = 0.98;

/**
 * @param {import('./profile.js').Profile} profile
 * @returns {Thread[]}
 */
export function threadsOfProfile({types, labelSets, samples}) {
  /** @type {Map<string, Thread>} */
  const threads = new Map();
  const threadOfLabels = labelSets.map((labels) => {
    const [thread = '', tid = null, process = '', pid = null, node] =
        ['thread', 'tid', 'process', 'pid', 'node'].map((key) => labels.get(key));
    if (!thread && !tid) return null;
    const key = JSON.stringify([thread, tid, process, pid, node]);
    if (!threads.has(key)) threads.set(key, {thread, tid, process, pid, labels: {node}, state_seconds: {}});
    return threads.get(key);
  });
  for (const [name, usualState] of [['cpu', 'running'], ['offcpu', 'other']]) {
    const states = labelSets.map((labels) => knownState(labels.get('state') ?? usualState));
    const type = types.findIndex((each) => each.name === name && each.unit === 'nanoseconds');
    samples.values[type]?.forEach((ns, sample) => {
      const labels = samples.labels[sample];
      const [thread, state] = [threadOfLabels[labels], states[labels]];
      if (!thread || ns <= 0) return;
      thread.state_seconds[state] = (thread.state_seconds[state] ?? 0) + ns / 1e9;
      if (state === 'network' && labelSets[labels].get('syscall')?.startsWith('accept')) {
        thread.accept_seconds = (thread.accept_seconds ?? 0) + ns / 1e9;
      }
    });
  }
  return [...threads.values()].filter((thread) => sumStates(thread.state_seconds) > 0);
}

/**
 * A thread that is renamed for each task, as Spark's are, is still one thread.
 * @param {Thread[]} rows
 * @returns {Thread[]}
 */
function joinRenamed(rows) {
  /** @type {Map<string | Thread, Thread[]>} */
  const rowsOfThread = new Map();
  for (const row of rows) {
    const key = row.tid === null ? row : JSON.stringify([row.tid, row.pid, row.labels.node]);
    if (!rowsOfThread.has(key)) rowsOfThread.set(key, []);
    rowsOfThread.get(key)?.push(row);
  }
  return [...rowsOfThread.values()].map((parts) => {
    if (parts.length === 1) return parts[0];
    const [longest] = parts.sort((a, b) => sumStates(b.state_seconds) - sumStates(a.state_seconds));
    /** @type {import('./states.js').StateSeconds} */
    const seconds = {};
    for (const [state, each] of parts.flatMap((part) => Object.entries(part.state_seconds))) {
      seconds[state] = (seconds[state] ?? 0) + each;
    }
    const names = [...new Set(parts.map(({thread}) => thread))];
    const hasOneName = names.length === 1 || sumStates(longest.state_seconds) >= ONE_NAME_FROM_SHARE * sumStates(seconds);
    const accepting = parts.reduce((sum, part) => sum + (part.accept_seconds ?? 0), 0);
    return {...longest, state_seconds: seconds, accept_seconds: accepting, names: hasOneName ? undefined : names};
  });
}

/** @param {Thread} thread */
function runnableSeconds({state_seconds: {running = 0, runqueue = 0}}) {
  return running + runqueue;
}

/** @param {Thread} thread */
function busySeconds(thread) {
  return sumStates(thread.state_seconds, (state) => !IDLE_STATES.has(state)) - (thread.accept_seconds ?? 0);
}

/**
 * @param {Thread[]} threads
 * @param {string} order "name", "busy", or a state.
 */
function sortThreads(threads, order) {
  if (order === 'name') {
    const {compare} = new Intl.Collator('en', {numeric: true});
    return [...threads].sort((a, b) => compare(a.process, b.process) || compare(a.thread, b.thread));
  }
  const keyed = threads.map((thread) => {
    const busy = busySeconds(thread);
    return {thread, busy, key: order === 'busy' ? busy : thread.state_seconds[order] ?? 0};
  });
  return keyed.sort((a, b) => b.key - a.key || b.busy - a.busy).map(({thread}) => thread);
}

export class ThreadView {
  /** @type {Thread[]} */ #rows = [];
  /** @type {Thread[]} */ #sorted = [];
  #order = '';
  #fullSeconds = 0;
  #manyNodes = false;

  #search = searchField('thread-search', 'Filter by thread, process or id');
  #sort = element('select', {id: 'sort', onchange: () => navigate({sort: this.#sort.value})});
  #count = element('span', {id: 'thread-count', className: 'muted'});
  #idle = button({id: 'idle-threads'}, () => toggleInView('idle_threads'));
  #empty = element('p', 'message');
  #footer = element('footer');
  /** @type {RowList<Thread>} */
  #list = new RowList({
    id: 'threads', label: 'Threads', rowHeight: 26,
    cells: (thread) => this.#cells(thread), choose: (thread) => this.#open(thread),
  });
  root = element('div', 'panel threads',
      element('div', 'toolbar', element('label', 'muted', 'Sort by ', this.#sort), this.#idle, this.#count,
          this.#search),
      element('div', 'row head', element('span', 'name', 'Thread'), element('span', 'owner', 'Process'),
          element('span', 'bar-cell', 'Time by state'), element('span', 'number', 'CPU'),
          element('span', 'number', 'Of a core')),
      this.#list.root, this.#empty, this.#footer);

  constructor() {
    this.#search.addEventListener('input', () => navigate({threads: this.#search.value}, 'replaceState'));
  }

  focus() {
    this.#list.root.focus({preventScroll: true});
  }

  /**
   * @param {Thread[]} rows
   * @param {number} seconds The length of the period; 0 if unknown.
   * @param {import('./view.js').View} view
   */
  show(rows, seconds, view) {
    const order = view.sort || 'running';
    if (rows !== this.#rows || order !== this.#order) {
      const threads = joinRenamed(rows);
      this.#rows = rows;
      this.#order = order;
      this.#sorted = sortThreads(threads, order);
      // Threads that lived throughout know the period best: the agent may have been away for some of it.
      const longest = threads.reduce(
          (most, each) => each.tid === null ? most : Math.max(most, sumStates(each.state_seconds)), 0);
      const hasWaits = threads.some((each) => sumStates(each.state_seconds, (state) => state !== 'running') > 0);
      this.#fullSeconds = hasWaits && longest > 0 ? longest : Math.max(longest, seconds);
      this.#manyNodes = new Set(threads.map(({labels}) => labels.node)).size > 1;
      const states = STATES.filter(({name, idle}) => !idle &&
          (name === order || threads.some((thread) => thread.state_seconds[name] > 0)));
      setOptions(this.#sort,
          [...states.map(({name, title}) => [name, title]), ['busy', 'All but idle'], ['name', 'Name']], order);
      fill(this.#footer, element('p', 'muted', 'Choose a thread to see its own flame graph.'),
          stateLegend(threads.map((thread) => thread.state_seconds)));
    }
    this.#showRows(view.threads, Boolean(view.idle_threads));
  }

  /**
   * @param {string} query
   * @param {boolean} showsIdle
   */
  #showRows(query, showsIdle) {
    if (this.#search.value !== query) this.#search.value = query;
    const isMatch = compileQuery(query);
    const matching = !query ? this.#sorted : this.#sorted.filter(
        ({thread, names = [thread], process, tid, pid}) =>
          [...names, process, tid, pid].some((text) => isMatch(String(text ?? ''))));
    const busy = matching.filter((thread) => busySeconds(thread) >= IDLE_BELOW_SHARE * this.#fullSeconds);
    const foldsIdle = !query && busy.length > 0 && busy.length < matching.length;
    this.#idle.hidden = !foldsIdle;
    this.#idle.ariaPressed = String(showsIdle);
    fill(this.#idle, `Show ${formatCount(matching.length - busy.length, 'idle thread')}`);
    const rows = foldsIdle && !showsIdle ? busy : matching;
    fill(this.#count, `${rows.length.toLocaleString('en-US')} of ${formatCount(this.#sorted.length, 'thread')}`);
    this.#empty.hidden = rows.length > 0;
    this.#list.root.hidden = rows.length === 0;
    fill(this.#empty, query ? 'No thread matches the filter.' : 'There are no threads. The selector matched nothing.');
    this.#list.show(rows);
  }

  /** @param {Thread} thread */
  #cells(thread) {
    const {tid, pid, process, labels, state_seconds: seconds} = thread;
    const {running = 0} = seconds;
    const name = element('span', 'name', threadName(thread.thread || '[no name]'), element('small', '', `${tid ?? ''}`));
    if (thread.names) name.append(element('small', '', `+${formatCount(thread.names.length - 1, 'name')}`));
    if (tid !== null && runnableSeconds(thread) >= PINNED_FROM_SHARE * this.#fullSeconds) {
      name.append(element('span', {className: 'badge', title: 'Running or runnable for over 90% of the period'},
          2 * running >= this.#fullSeconds ? 'pinned' : 'starved'));
    }
    const place = [pid, this.#manyNodes && labels.node].filter(Boolean).join(' · ');
    return [
      name,
      element('span', 'owner', clipped('', process), element('small', '', place)),
      element('span', 'bar-cell', stateBar(seconds, Math.max(this.#fullSeconds, sumStates(seconds)))),
      element('span', 'number', formatSeconds(running)),
      element('span', 'number', formatShare(running, this.#fullSeconds)),
    ];
  }

  /** @param {Thread} row */
  #open(row) {
    const {thread, names, tid, process, labels: {node}} = row;
    // A name that was not UTF-8 has been mended, and would match nothing.
    const filter = selectorOfLabels({thread: names || thread.includes('\ufffd') ? '' : thread, tid,
      process: tid === null ? process : '', node: this.#manyNodes ? node : ''});
    const waits = 2 * runnableSeconds(row) < sumStates(row.state_seconds);
    navigate({...WHOLE_GRAPH, view: 'flame', filter, idle: '', type: waits ? 'wall' : 'cpu', by: waits ? 'state' : ''});
  }
}
