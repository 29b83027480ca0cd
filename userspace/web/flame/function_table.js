import {button, element, fill} from '../common/dom.js';
import {functionName} from '../common/long_names.js';
import {wholeValuesOf} from '../common/reshape.js';
import {RowList} from './row_list.js';
import {compileQuery} from './search.js';
import {formatAmount, formatShare} from '../common/units.js';
import {navigate} from '../page/view.js';

/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {{name: string, self: number, total: number}} FunctionTotals */

const MAX_NEIGHBOURS = 100;

/**
 * Under recursion, a sample counts once for each function.
 * @param {Profile} profile
 * @param {number} type
 */
function sumFunctions({frames, stacks, samples}, type) {
  const nameIds = Int32Array.from(frames, ({nameId}) => nameId);
  const count = nameIds.reduce((most, id) => Math.max(most, id + 1), 0);
  const [self, total] = [new Float64Array(count), new Float64Array(count)];
  const lastSample = new Int32Array(count).fill(-1);
  samples.values[type].forEach((value, sample) => {
    const stack = stacks[samples.stack[sample]];
    if (value === 0 || stack.length === 0) return;
    self[nameIds[stack[stack.length - 1]]] += value;
    for (let level = 0; level < stack.length; level++) {
      const id = nameIds[stack[level]];
      if (lastSample[id] !== sample) total[id] += value;
      lastSample[id] = sample;
    }
  });
  const names = new Map(frames.map(({nameId, name}) => [nameId, name]));
  return [...names].filter(([id]) => total[id] > 0).sort(([a], [b]) => a - b)
      .map(([id, name]) => ({name, self: self[id], total: total[id]}));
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
  /** @type {{profile: Profile, type: number, view: import('../page/view.js').View} | null} */ #shown = null;
  #whole = 0;
  #headings = {
    self: button('plain number', () => navigate({table: 'self'}), 'Self'),
    total: button('plain number', () => navigate({table: 'total'}), 'Total'),
  };
  #head = element('div', 'row head', element('span', 'name', 'Function'), ...Object.values(this.#headings));
  #neighbours = element('div', {id: 'neighbours'});
  /** @type {RowList<FunctionTotals>} */
  #list = new RowList({
    id: 'functions', label: 'Functions',
    cells: ({name, self, total}) => [functionName(name), this.#cell(self), this.#cell(total)],
    choose: ({name}) => chooseFunction(name === this.#shown?.view.function ? '' : name),
  });
  root = element('aside', 'side', this.#head, this.#list.root, this.#neighbours);

  /**
   * @param {Profile} profile
   * @param {number} type
   * @param {import('../page/view.js').View} view
   */
  show(profile, type, view) {
    const last = this.#shown;
    const isNew = profile !== last?.profile || type !== last.type;
    this.#shown = {profile, type, view};
    if (isNew) {
      this.#functions = sumFunctions(profile, type);
      this.#whole = wholeValuesOf(profile)[type];
    }
    if (isNew || view.table !== last.view.table) this.#sortBy(view.table === 'total' ? 'total' : 'self');
    this.#showRows();
    if (isNew || view.function !== last.view.function) this.#showNeighbours(profile, type, view.function);
  }

  /** @param {'self' | 'total'} order */
  #sortBy(order) {
    this.#functions.sort((a, b) => b[order] - a[order] || b.total - a.total);
    for (const [key, heading] of Object.entries(this.#headings)) heading.ariaPressed = String(key === order);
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
            button('row plain', () => chooseFunction(other), functionName(other), this.#cell(amount)));
      return element('section', {ariaLabel: title}, element('h3', 'row head', title),
          ...(rows.length > 0 ? rows : [element('p', 'row muted', 'None')]));
    };
    fill(this.#neighbours, section('Callers', -1), section('Callees', 1));
  }
}
