import {button, clipped, element, fill} from './dom.js';
import {RowList} from './row_list.js';
import {compileQuery} from './search.js';
import {formatAmount, formatShare} from './units.js';
import {navigate} from './view.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {{name: string, self: number, total: number}} FunctionTotals */

const MAX_NEIGHBOURS = 100;

/**
 * Under recursion, a sample counts once for each function.
 * @param {Profile} profile
 * @param {number} type
 */
function sumFunctions({frames, stacks, samples}, type) {
  /** @type {(FunctionTotals & {lastSample: number})[]} */
  const byName = [];
  const rows = frames.map(({name, nameId}) => byName[nameId] ??= {name, self: 0, total: 0, lastSample: -1});
  samples.values[type].forEach((value, sample) => {
    const stack = stacks[samples.stack[sample]];
    if (value === 0 || stack.length === 0) return;
    rows[stack[stack.length - 1]].self += value;
    for (const frame of stack) {
      if (rows[frame].lastSample !== sample) rows[frame].total += value;
      rows[frame].lastSample = sample;
    }
  });
  return byName.filter(({total}) => total > 0);
}

/**
 * The functions next to one, heaviest first.
 * @param {Profile} profile
 * @param {number} type
 * @param {string} name
 * @param {-1 | 1} direction Towards callers, or callees.
 */
function sumNeighbours({frames, stacks, samples}, type, name, direction) {
  const isChosen = frames.map((frame) => frame.name === name);
  /** @type {Map<string, {amount: number, lastSample: number}>} */
  const sums = new Map();
  samples.values[type].forEach((value, sample) => {
    if (value === 0) return;
    stacks[samples.stack[sample]].forEach((frame, level, stack) => {
      const neighbour = isChosen[frame] && frames[stack[level + direction]];
      if (!neighbour) return;
      const {amount = 0, lastSample = -1} = sums.get(neighbour.name) ?? {};
      if (lastSample !== sample) sums.set(neighbour.name, {amount: amount + value, lastSample: sample});
    });
  });
  return [...sums].sort(([, a], [, b]) => b.amount - a.amount);
}

/**
 * Roots the graph at a function.
 * @param {string} name
 */
export function chooseFunction(name) {
  navigate({function: name, zoom: ''});
}

/** Functions by their own and total amounts, and the callers and callees of the chosen one. */
export class FunctionTable {
  /** @type {FunctionTotals[]} */ #functions = [];
  /** @type {{profile: Profile, type: number, view: import('./view.js').View} | null} */ #shown = null;
  /** @type {'self' | 'total'} */ #order = 'self';
  #whole = 0;
  #head = element('div', 'row head');
  #neighbours = element('div', {id: 'neighbours'});
  /** @type {RowList<FunctionTotals>} */
  #list = new RowList({
    id: 'functions', label: 'Functions', rowHeight: 24,
    cells: ({name, self, total}) => [clipped('name', name), this.#cell(self), this.#cell(total)],
    choose: ({name}) => chooseFunction(name === this.#shown?.view.function ? '' : name),
  });
  root = element('aside', 'side', this.#head, this.#list.root, this.#neighbours);

  /**
   * @param {Profile} profile
   * @param {number} type
   * @param {import('./view.js').View} view
   */
  show(profile, type, view) {
    const last = this.#shown;
    const isNew = profile !== last?.profile || type !== last.type;
    this.#shown = {profile, type, view};
    if (isNew) {
      this.#functions = sumFunctions(profile, type);
      this.#whole = profile.samples.values[type].reduce((sum, value) => sum + value, 0);
      this.#sortBy(this.#order);
    } else {
      this.#showRows();
    }
    if (isNew || view.function !== last.view.function) this.#showNeighbours(profile, type, view.function);
  }

  /** @param {'self' | 'total'} order */
  #sortBy(order) {
    this.#order = order;
    this.#functions.sort((a, b) => b[order] - a[order] || b.total - a.total);
    const heading = (/** @type {'self' | 'total'} */ key, /** @type {string} */ title) =>
      button({className: 'plain number', ariaPressed: String(key === order)}, () => this.#sortBy(key), title);
    fill(this.#head, element('span', 'name', 'Function'), heading('self', 'Self'), heading('total', 'Total'));
    this.#showRows();
  }

  #showRows() {
    const {search = '', function: chosen = ''} = this.#shown?.view ?? {};
    const isMatch = compileQuery(search);
    this.#list.show(search ? this.#functions.filter(({name}) => isMatch(name)) : this.#functions,
        ({name}) => name === chosen);
  }

  /** @param {number} amount */
  #cell(amount) {
    const share = formatShare(amount, this.#whole);
    const text = this.#shown ? formatAmount(amount, {...this.#shown.profile.types[this.#shown.type], name: ''}) : '';
    const cell = element('span', {className: 'number share', title: share}, text);
    cell.style.setProperty('--share', `${(100 * amount) / this.#whole}%`);
    return cell;
  }

  /**
   * @param {Profile} profile
   * @param {number} type
   * @param {string} name
   */
  #showNeighbours(profile, type, name) {
    this.#neighbours.hidden = !name;
    if (!name) return;
    const section = (/** @type {string} */ title, /** @type {-1 | 1} */ direction) => {
      const rows = sumNeighbours(profile, type, name, direction).slice(0, MAX_NEIGHBOURS).map(
          ([other, {amount}]) =>
            button('row plain', () => chooseFunction(other), clipped('name', other), this.#cell(amount)));
      return element('section', {ariaLabel: title}, element('h3', 'row head', title),
          ...(rows.length > 0 ? rows : [element('p', 'row muted', 'None')]));
    };
    fill(this.#neighbours, section('Callers', -1), section('Callees', 1));
  }
}
