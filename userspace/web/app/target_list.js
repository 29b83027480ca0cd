// What the agent sees, busiest first.
import {button, clipped, element, fill, searchField, setOptions} from '../common/dom.js';
import {agentName, serviceName} from '../common/long_names.js';
import {RowList} from '../flame/row_list.js';
import {compileQuery} from '../flame/search.js';
import {selectorOfLabels} from '../common/selector.js';
import {formatCount} from '../common/units.js';
import {WHOLE_GRAPH, currentView, navigate} from '../page/view.js';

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
 * @property {number} recorded_seconds By its own agent.
 * @property {boolean} [threads_estimated]
 */

/** @typedef {{name: string, place: string, selector: string, cores: number, members: Target[]}} TargetGroup */

/** The first label names a group, and the others tell apart groups of one name. */
const TARGET_GROUPINGS = new Map([
  ['services', ['service_name', 'namespace']], ['processes', ['process', 'pid', 'node', 'peer']],
  ['pods', ['pod', 'namespace']], ['containers', ['container', 'pod', 'namespace']],
  ['namespaces', ['namespace']], ['nodes', ['node', 'peer']],
]);

/**
 * @param {Target} target
 * @returns {Record<string, string>}
 */
function labelsOfTarget({pid, process, service_name: service, labels}) {
  return {peer: '', ...labels, pid: `${pid ?? ''}`, process, service_name: service};
}

/** @param {Target} target */
function coresOfTarget({cpu_seconds: cpu, recorded_seconds: recorded}) {
  return cpu / recorded || 0;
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
    const [name, ...places] = keys.map((key) => key === 'peer' ? agentName({peer: labels.peer}) : labels[key]);
    if (!name) continue;
    const selector = selectorOfLabels(Object.fromEntries(keys.map((key) => [key, labels[key]])));
    const group = groups.get(selector) ??
        {name, place: places.filter(Boolean).join(' · '), selector, cores: 0, members: []};
    groups.set(selector, group);
    group.cores += coresOfTarget(target);
    group.members.push(target);
  }
  return [...groups.values()].sort((a, b) => b.cores - a.cores);
}

export class TargetList {
  /** @type {Target[] | null} */ #targets = null;
  /** @type {TargetGroup[]} */ #groups = [];
  #wanted = '';

  #grouping = element('select', {id: 'target-grouping', ariaLabel: 'List targets as',
    onchange: () => navigate({targets: this.#grouping.value})});
  #search = searchField('target-search', 'Filter');
  // A narrow screen has only this, until it is opened.
  #toggle = button({id: 'target-toggle', className: 'row plain', ariaExpanded: 'false'}, () => {
    this.#toggle.ariaExpanded = String(this.#toggle.ariaExpanded === 'false');
  });
  #note = element('p', 'muted note');
  /** @type {RowList<TargetGroup>} */
  #list = new RowList({
    id: 'targets', label: 'Targets', cells: (group) => this.#cells(group),
    choose: ({selector}) => {
      this.#toggle.ariaExpanded = 'false';
      navigate({...WHOLE_GRAPH, selector, capture: ''});
    },
  });
  root = element('aside', {id: 'sidebar'}, this.#toggle, element('div', 'toolbar', this.#grouping, this.#search),
      element('div', 'row head', element('span', 'name', 'Target'), element('span', '', 'CPU cores')),
      this.#list.root, this.#note);

  constructor() {
    this.#search.addEventListener('input', () => this.#showRows());
    this.show([], 'Loading…');
  }

  focus() {
    this.#list.root.focus();
  }

  /**
   * @param {Target[]} targets
   * @param {string} note Stands in for an empty list.
   */
  show(targets, note) {
    fill(this.#note, note);
    this.#note.hidden = targets.length > 0;
    const wanted = currentView().targets;
    if (targets === this.#targets && wanted === this.#wanted) return this.#showRows();
    this.#targets = targets;
    this.#wanted = wanted;
    const groupings = [...TARGET_GROUPINGS].filter(([, [key]], index) =>
      index === 0 || targets.some((target) => labelsOfTarget(target)[key])).map(([name]) => name);
    setOptions(this.#grouping, groupings.map((name) => [name, name[0].toUpperCase() + name.slice(1)]),
        groupings.includes(wanted) ? wanted : groupings[0]);
    this.#regroup();
  }

  #regroup() {
    const targets = this.#targets ?? [];
    const manyNodes = new Set(targets.map(({labels}) => labels.node)).size > 1;
    const sharesNodes = targets.some(({labels}) => labels.peer);
    const keys = (TARGET_GROUPINGS.get(this.#grouping.value) ?? [])
        .filter((key, index) => index === 0 || (key === 'node' ? manyNodes : key !== 'peer' || sharesNodes));
    const cores = targets.reduce((sum, target) => sum + coresOfTarget(target), 0);
    const everything = {name: 'Everything', place: '', selector: '', cores, members: targets};
    this.#groups = targets.length > 0 ? [everything, ...groupTargets(targets, keys)] : [];
    this.#showRows();
  }

  #showRows() {
    const isMatch = compileQuery(this.#search.value);
    const isChosen = (/** @type {TargetGroup} */ {selector}) => selector === currentView().selector;
    this.#list.show(this.#groups.filter(({name, place, selector}) => !selector || isMatch(name) || isMatch(place)),
        isChosen);
    fill(this.#toggle, element('span', 'muted', 'Target'),
        element('strong', 'clipped', this.#groups.find(isChosen)?.name ?? (currentView().selector || 'Everything')));
  }

  /** @param {TargetGroup} group */
  #cells({name, place, cores, members}) {
    const threads = members.reduce((sum, target) => sum + target.threads, 0);
    const facts = [place, members.length > 1 ? formatCount(members.length, 'process', 'processes') : members[0].runtime,
      threads > 0 && `${members.some((each) => each.threads_estimated) ? 'about ' : ''}${formatCount(threads, 'thread')}`];
    const load = element('span', 'number share', cores < 0.005 ? '<0.01' : cores.toFixed(2));
    load.style.setProperty('--share', `${(100 * cores) / this.#groups[0].cores || 0}%`);
    return [element('span', 'name lines', serviceName(name), clipped('muted', facts.filter(Boolean).join(' · '))), load];
  }
}
