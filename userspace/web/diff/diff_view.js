// A comparison, from the JSON of analysis/diff/diff.h.
import {clipped, element, fill} from '../common/dom.js';
import {chooseFunction} from '../flame/function_table.js';
import {functionName, withoutPackage} from '../common/long_names.js';
import {RowList} from '../flame/row_list.js';
import {PARTS_OF_A_COUNT, formatAmount, formatChange, formatGrowth} from '../common/units.js';

/** @typedef {{function: string, before: number, after: number, own: boolean, stack: string[]}} Change */

/**
 * @typedef {object} Diff
 * @property {string} type
 * @property {string} unit
 * @property {boolean} per_second
 * @property {{before: number, after: number, noise: number, significant: boolean}} total
 * @property {Change[]} changes
 * @property {{coarse: number, fine: number, z: number, drift: number}} noise
 * @property {string[]} notes
 */

/** @param {Diff} diff */
function typeOfDiff({unit, per_second: perSecond}) {
  return {name: '', unit, perSecond};
}

/**
 * @param {import('../common/profile.js').Profile} pair
 * @param {Diff} diff
 * @returns {import('../common/profile.js').Profile}
 */
export function compareProfile(pair, diff) {
  const {coarse, fine, z, drift} = diff.noise;
  const {unit} = pair.types[0];
  const parts = PARTS_OF_A_COUNT.get(unit) ?? 1;
  // The formula of analysis/diff/noise.h.
  const noiseOf = (/** @type {number} */ before, /** @type {number} */ after) => Math.sqrt(
      z * z * parts * (coarse * Math.max(before, after) + fine * Math.min(before, after)) + (drift * before) ** 2);
  return {...pair, types: pair.types.map(() => typeOfDiff({...diff, unit})), defaultType: 0, moments: undefined,
    comments: [...new Set([...diff.notes, ...pair.comments])], comparison: {type: diff.type, noiseOf}};
}

/** The total, and the functions in which changes begin. */
export class ChangeList {
  /** @type {import('../common/profile.js').ValueType} */ #type = {name: '', unit: ''};
  #total = element('div', {id: 'total'});
  #none = element('p', 'message', 'No function changed by more than chance explains.');
  /** @type {RowList<Change>} */
  #list = new RowList({
    id: 'changes', label: 'Changes',
    cells: (change) => this.#cells(change), choose: (change) => chooseFunction(change.function),
  });
  root = element('aside', 'side', this.#total, element('h3', 'row head', 'Where the changes begin'),
      this.#list.root, this.#none);

  /**
   * @param {Diff} diff
   * @param {import('../page/view.js').View} view
   */
  show(diff, view) {
    const type = this.#type = typeOfDiff(diff);
    const {before, after, noise, significant} = diff.total;
    fill(this.#total,
        element('strong', !significant ? '' : after > before ? 'more' : 'less',
            significant ? `${formatGrowth(before, after)} in total` : 'The total is within noise'),
        element('p', 'muted',
            `${formatAmount(before, type)} → ${formatAmount(after, type)}, noise ±${formatAmount(noise, type)}`));
    this.#none.hidden = diff.changes.length > 0;
    this.#list.root.hidden = !this.#none.hidden;
    this.#list.show(diff.changes, (change) => change.function === view.function);
  }

  /** @param {Change} change */
  #cells({function: name, before, after, own, stack}) {
    const where = [own ? 'own code' : 'with callees', stack.length > 1 && `from ${withoutPackage(stack[stack.length - 2])}`];
    const amounts = `${formatAmount(before, this.#type)} → ${formatAmount(after, this.#type)}`;
    return [
      element('span', 'name lines', functionName(name), clipped('muted', where.filter(Boolean).join(', '))),
      element('span', {className: 'lines amounts', title: amounts},
          element('strong', after > before ? 'more' : 'less', formatChange(after - before, this.#type)),
          element('span', 'muted', formatGrowth(before, after))),
    ];
  }
}
