// One bar of states for each thread.
import {button, clipped, element, fill, searchField, setOptions} from '../common/dom.js';
import {agentName, threadName} from '../common/long_names.js';
import {RowList} from '../flame/row_list.js';
import {compileQuery} from '../flame/search.js';
import {selectorOfLabels} from '../common/selector.js';
import {STATES, stateBar, stateLegend, sumStates} from '../common/states.js';
import {formatCount, formatSeconds, formatShare} from '../common/units.js';
import {WHOLE_GRAPH, bindField, navigate, toggleInView} from '../page/view.js';

/** @typedef {import('./threads.js').Thread} Thread */

const IDLE_BELOW_SHARE = 0.002;
const PINNED_FROM_SHARE = 0.9;

/** @param {Thread} thread */
function runnableSeconds({seconds: {running = 0, runqueue = 0, throttled = 0}}) {
  return running + runqueue + throttled;
}

/** @param {Thread} thread */
function busySeconds({seconds}) {
  return sumStates(seconds, (state) => state !== 'idle');
}

/** @param {Thread[]} threads */
export function includesWaits(threads) {
  return threads.some(({seconds}) => sumStates(seconds, (state) => state !== 'running') > 0);
}

/**
 * By shares, since one agent may have recorded for longer than another.
 * @param {Thread[]} threads
 * @param {string} order "name", "busy", or a state.
 */
function sortThreads(threads, order) {
  if (order === 'name') {
    const {compare} = new Intl.Collator('en', {numeric: true});
    return [...threads].sort((a, b) => compare(a.process, b.process) || compare(a.thread, b.thread));
  }
  const keyed = threads.map((thread) => {
    const [busy, chosen] = [busySeconds(thread), thread.seconds[order] ?? 0].map((each) => each / (thread.recorded_seconds || 1));
    return {thread, busy, key: order === 'busy' ? busy : chosen};
  });
  return keyed.sort((a, b) => b.key - a.key || b.busy - a.busy).map(({thread}) => thread);
}

export class ThreadView {
  /** @type {Thread[]} */ #threads = [];
  /** @type {Thread[]} */ #sorted = [];
  #order = '';
  #lived = 1;  // The longest life, as a share of the recorded time; in seconds, if that is unknown.
  #manyAgents = false;

  #search = searchField('thread-search', 'Thread, process or id');
  #sort = element('select', {id: 'sort', onchange: () => navigate({sort: this.#sort.value})});
  #count = element('span', {id: 'thread-count', className: 'muted'});
  #idle = button({id: 'idle-threads'}, () => toggleInView('idle_threads'));
  #empty = element('p', 'message');
  #footer = element('footer');
  /** @type {RowList<Thread>} */
  #list = new RowList({
    id: 'threads', label: 'Threads',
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
    bindField(this.#search, 'threads');
  }

  focus() {
    this.#list.root.focus({preventScroll: true});
  }

  /**
   * @param {Thread[]} threads
   * @param {import('../page/view.js').View} view
   */
  show(threads, view) {
    const order = view.sort || 'running';
    if (threads !== this.#threads || order !== this.#order) {
      this.#threads = threads;
      this.#order = order;
      this.#sorted = sortThreads(threads, order);
      const longest = threads.reduce((most, {tid, seconds, recorded_seconds: recorded}) =>
        tid === null ? most : Math.max(most, sumStates(seconds) / (recorded || 1)), 0);
      const knowsLives = includesWaits(threads) || !threads[0]?.recorded_seconds;
      this.#lived = (knowsLives && longest) || 1;
      this.#manyAgents = new Set(threads.map(({labels}) => `${labels.node} ${labels.peer}`)).size > 1;
      const states = STATES.filter(({name}) => name !== 'idle' &&
          (name === order || threads.some(({seconds}) => seconds[name] > 0)));
      setOptions(this.#sort,
          [...states.map(({name, title}) => [name, title]), ['busy', 'All but idle'], ['name', 'Name']], order);
      fill(this.#footer, element('p', 'muted', 'Choose a thread to see its own flame graph.'),
          stateLegend(threads.map(({seconds}) => seconds)));
    }
    if (this.#search.value !== view.threads) this.#search.value = view.threads;
    this.#showRows(view.threads.trim(), Boolean(view.idle_threads));
  }

  /**
   * The seconds that fill a bar: what the thread's agent recorded while any of the threads lived.
   * @param {Thread} thread
   */
  #periodOf(thread) {
    return this.#lived * (thread.recorded_seconds || 1);
  }

  /**
   * @param {string} query
   * @param {boolean} showsIdle
   */
  #showRows(query, showsIdle) {
    const isMatch = compileQuery(query);
    const matching = !query ? this.#sorted : this.#sorted.filter(
        ({thread, names = [thread], process, service_name: service, tid, pid}) =>
          [...names, process, service, tid, pid].some((text) => isMatch(String(text ?? ''))));
    const busy = matching.filter((thread) => busySeconds(thread) >= IDLE_BELOW_SHARE * this.#periodOf(thread));
    const foldsIdle = !query && busy.length > 0 && busy.length < matching.length;
    this.#idle.hidden = !foldsIdle;
    this.#idle.ariaPressed = String(showsIdle);
    fill(this.#idle, `Show ${formatCount(matching.length - busy.length, 'idle thread')}`);
    const rows = foldsIdle && !showsIdle ? busy : matching;
    fill(this.#count, `${rows.length.toLocaleString('en-US')} of ${formatCount(this.#sorted.length, 'thread')}`);
    this.#empty.hidden = rows.length > 0;
    this.#list.root.hidden = rows.length === 0;
    fill(this.#empty, query ? 'No thread matches the filter.' : 'There are no threads. The selector or the range matched nothing.');
    this.#list.show(rows);
  }

  /** @param {Thread} thread */
  #cells(thread) {
    const {tid, pid, process, service_name: service, labels, seconds} = thread;
    const {running = 0} = seconds;
    const period = this.#periodOf(thread);
    const name = element('span', 'name', threadName(thread.thread || '[no name]'), element('small', '', `${tid ?? ''}`));
    if (thread.names) name.append(element('small', '', `+${formatCount(thread.names.length - 1, 'name')}`));
    if (tid !== null && runnableSeconds(thread) >= PINNED_FROM_SHARE * period) {
      name.append(element('span', {className: 'badge', title: 'Running or runnable for over 90% of the period'},
          2 * running >= period ? 'pinned' : 'starved'));
    }
    const place = [service && service !== process && process, pid, this.#manyAgents && agentName(labels)];
    return [
      name,
      element('span', 'owner', clipped('', service || process), clipped('detail', place.filter(Boolean).join(' · '))),
      element('span', 'bar-cell', stateBar(seconds, Math.max(period, sumStates(seconds)))),
      element('span', 'number', formatSeconds(running)),
      element('span', 'number', formatShare(running, thread.recorded_seconds || period)),
    ];
  }

  /** @param {Thread} row */
  #open(row) {
    const {thread, names, tid, process, labels: {node, peer}} = row;
    // A name that was not UTF-8 has been mended, and would match nothing.
    const filter = selectorOfLabels({thread: names || thread.includes('\ufffd') ? '' : thread, tid,
      process: tid === null ? process : '', node: this.#manyAgents ? node : '',
      peer: this.#threads.some(({labels}) => labels.peer) ? peer ?? '' : undefined});
    const waits = 2 * runnableSeconds(row) < sumStates(row.seconds);
    navigate({...WHOLE_GRAPH, view: 'flame', filter, idle: '', type: waits ? 'wall' : 'cpu', by: waits ? 'state' : ''});
  }
}
