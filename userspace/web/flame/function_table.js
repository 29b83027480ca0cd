import {openCulprits, waitsAmong} from '../common/causes.js';
import {button, element, fill} from '../common/dom.js';
import {fileName, functionName} from '../common/long_names.js';
import {wholeValuesOf} from '../common/reshape.js';
import {RowList} from './row_list.js';
import {hasWaits} from '../common/sample_types.js';
import {compileQuery} from './search.js';
import {sumLines} from './source_lines.js';
import {formatAmount, formatShare} from '../common/units.js';
import {navigate} from '../page/view.js';
import {culpritsInGraph, leadTo} from './wait_list.js';

/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {{name: string, self: number, total: number}} FunctionTotals */

const MAX_NEIGHBOURS = 100;
const MAX_LINES = 500;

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

/** Functions by their own and total amounts, and the lines, callers and callees of the chosen one. */
export class FunctionTable {
  /** @type {FunctionTotals[]} */ #functions = [];
  /** @type {{profile: Profile, type: number, view: import('../page/view.js').View} | null} */ #shown = null;
  #whole = 0;
  /** @type {Map<string, import('../common/causes.js').Wait>} The longest in each function. */ #waits = new Map();
  #headings = {
    self: button('plain number', () => navigate({table: 'self'}), 'Self'),
    total: button('plain number', () => navigate({table: 'total'}), 'Total'),
  };
  #head = element('div', 'row head', element('span', 'name', 'Function'), ...Object.values(this.#headings));
  #neighbours = element('div', {id: 'neighbours'});
  /** @type {RowList<FunctionTotals>} */
  #list = new RowList({
    id: 'functions', label: 'Functions',
    cells: ({name, self, total}) => [functionName(name), this.#culpritLink(name), this.#cell(self), this.#cell(total)],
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
      const waits = hasWaits(profile.types[type].name) ? waitsAmong(profile, profile.samples.stack.keys()) : [];
      this.#waits = new Map(waits.reverse().map((wait) => [wait.site, wait]));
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

  /** @param {string} name */
  #culpritLink(name) {
    const wait = this.#waits.get(name);
    const culprits = wait && culpritsInGraph(wait);
    if (!culprits) return '';
    // The keyboard's way is through the row, and then the list of waits.
    const link = button({className: 'link culprit', tabIndex: -1}, () => openCulprits(culprits), leadTo(wait));
    link.addEventListener('click', (event) => event.stopPropagation());
    return link;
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
    fill(this.#neighbours, this.#linesSection(sumLines(profile, type, name)), section('Callers', -1), section('Callees', 1));
  }

  /** @param {import('./source_lines.js').SourceLine[]} lines */
  #linesSection(lines) {
    const heaviest = new Set([...lines].sort((a, b) => b.total - a.total).slice(0, MAX_LINES));
    const rows = lines.filter((line) => heaviest.has(line)).map(({source, line, self, total}) =>
      element('p', 'row', fileName(line ? `${source}:${line}` : 'Unknown line'), this.#cell(self), this.#cell(total)));
    return element('section', {ariaLabel: 'Lines'},
        element('h3', 'row head', element('span', 'name', 'Lines'), element('span', 'number', 'Self'), element('span', 'number', 'Total')),
        ...(lines.some(({line}) => line) ? rows : [element('p', 'row muted', 'Not known for this function')]));
  }
}
