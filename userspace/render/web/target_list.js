// What the agent sees, busiest first.
import {clipped, element, fill, searchField, setOptions} from './dom.js';
import {RowList} from './row_list.js';
import {compileQuery} from './search.js';
import {selectorOfLabels} from './selector.js';
import {formatCount} from './units.js';
import {WHOLE_GRAPH, currentView, navigate} from './view.js';

/**
 * A row of /api/v1/targets.
 * @typedef {object} Target
 * @property {number | null} pid
 * @property {string} process
 * @property {string} service_name
 * @property {string} runtime
 * @property {number} threads
 * @property {Record<string, string>} labels
 * @property {number} cpu_seconds
 */

/** @typedef {{name: string, place: string, selector: string, cpuSeconds: number, members: Target[]}} TargetGroup */

/** The first label names a group, and the others tell apart groups of one name. */
const TARGET_GROUPINGS = new Map([
  ['services', ['service_name', 'namespace']], ['processes', ['process', 'pid', 'node']],
  ['pods', ['pod', 'namespace']], ['containers', ['container', 'pod', 'namespace']],
  ['namespaces', ['namespace']], ['nodes', ['node']],
]);

/**
 * @param {Target} target
 * @returns {Record<string, string>}
 */
function labelsOfTarget({pid, process, service_name: service, labels}) {
  return {...labels, pid: `${pid ?? ''}`, process, service_name: service};
}

/**
 * @param {Target[]} targets
 * @param {string[]} keys
 */
function groupTargets(targets, keys) {
  /** @type {Map<string, TargetGroup>} */
  const groups = new Map();
  for (const target of targets) {
    const labels = labelsOfTarget(target);
    const [name, ...places] = keys.map((key) => labels[key]);
    if (!name) continue;
    const selector = selectorOfLabels(Object.fromEntries(keys.map((key) => [key, labels[key]])));
    const group = groups.get(selector) ??
        {name, place: places.filter(Boolean).join(' · '), selector, cpuSeconds: 0, members: []};
    groups.set(selector, group);
    group.cpuSeconds += target.cpu_seconds;
    group.members.push(target);
  }
  return [...groups.values()].sort((a, b) => b.cpuSeconds - a.cpuSeconds);
}

export class TargetList {
  /** @type {Target[] | null} */ #targets = null;
  /** @type {TargetGroup[]} */ #groups = [];
  #seconds = 0;
  #wanted = '';

  #grouping = element('select', {id: 'target-grouping', ariaLabel: 'List targets as',
    onchange: () => navigate({targets: this.#grouping.value})});
  #search = searchField('target-search', 'Filter');
  #note = element('p', 'muted note');
  /** @type {RowList<TargetGroup>} */
  #list = new RowList({
    id: 'targets', label: 'Targets', rowHeight: 44, cells: (group) => this.#cells(group),
    choose: ({selector}) => navigate({...WHOLE_GRAPH, selector, capture: ''}),
  });
  root = element('aside', {id: 'sidebar'}, element('div', 'toolbar', this.#grouping, this.#search),
      element('div', 'row head', element('span', 'name', 'Target'), element('span', '', 'CPU cores')),
      this.#list.root, this.#note);

  constructor() {
    this.#search.addEventListener('input', () => this.#showRows());
    this.show([], 0, 'Loading…');
  }

  focus() {
    this.#list.root.focus();
  }

  /**
   * @param {Target[]} targets
   * @param {number} seconds That the list covers.
   * @param {string} note Stands in for an empty list.
   */
  show(targets, seconds, note) {
    fill(this.#note, note);
    this.#note.hidden = targets.length > 0;
    const wanted = currentView().targets;
    if (targets === this.#targets && wanted === this.#wanted) return this.#showRows();
    this.#targets = targets;
    this.#wanted = wanted;
    this.#seconds = seconds;
    const groupings = [...TARGET_GROUPINGS].filter(([, [key]], index) =>
      index === 0 || targets.some((target) => labelsOfTarget(target)[key])).map(([name]) => name);
    setOptions(this.#grouping, groupings.map((name) => [name, name[0].toUpperCase() + name.slice(1)]),
        groupings.includes(wanted) ? wanted : groupings[0]);
    this.#regroup();
  }

  #regroup() {
    const targets = this.#targets ?? [];
    const manyNodes = new Set(targets.map(({labels}) => labels.node)).size > 1;
    const keys = (TARGET_GROUPINGS.get(this.#grouping.value) ?? [])
        .filter((key, index) => index === 0 || key !== 'node' || manyNodes);
    const cpuSeconds = targets.reduce((sum, target) => sum + target.cpu_seconds, 0);
    const everything = {name: 'Everything', place: '', selector: '', cpuSeconds, members: targets};
    this.#groups = targets.length > 0 ? [everything, ...groupTargets(targets, keys)] : [];
    this.#showRows();
  }

  #showRows() {
    const isMatch = compileQuery(this.#search.value);
    this.#list.show(this.#groups.filter(({name, place, selector}) => !selector || isMatch(name) || isMatch(place)),
        ({selector}) => selector === currentView().selector);
  }

  /** @param {TargetGroup} group */
  #cells({name, place, cpuSeconds, members}) {
    const threads = members.reduce((sum, target) => sum + target.threads, 0);
    const facts = [place, members.length > 1 ? formatCount(members.length, 'process', 'processes') : members[0].runtime,
      threads > 0 && formatCount(threads, 'thread')];
    const cores = cpuSeconds / this.#seconds;
    const load = element('span', 'number share', cores < 0.005 ? '<0.01' : cores.toFixed(2));
    load.style.setProperty('--share', `${(100 * cpuSeconds) / this.#groups[0].cpuSeconds || 0}%`);
    return [element('span', 'name lines', clipped('', name), clipped('muted', facts.filter(Boolean).join(' · '))), load];
  }
}
