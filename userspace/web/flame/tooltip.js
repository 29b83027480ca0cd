import {describeWakers, viewOfCulprits, waitsAmong} from '../common/causes.js';
import {element} from '../common/dom.js';
import {FRAME_KINDS, LABEL_KIND} from './palette.js';
import {hasWaits} from '../common/sample_types.js';
import {formatAmount, formatChange, formatGrowth, formatShare} from '../common/units.js';

const POINTER_GAP = 14;

/**
 * @param {Node | string} title
 * @param {string[]} cells
 */
export function tooltipRow(title, ...cells) {
  return element('tr', '', element('th', '', title), ...cells.map((cell) => element('td', '', cell)));
}

/**
 * @param {{before: number, after: number, noise: number, growth: number}} change
 * @param {import('../common/profile.js').ValueType} type
 */
function changeRows({before, after, noise, growth}, type) {
  return [
    tooltipRow('Before', formatAmount(before, type)),
    tooltipRow('After', formatAmount(after, type)),
    tooltipRow('Change', formatChange(after - before, type), growth ? formatGrowth(before, after) : 'within noise'),
    tooltipRow('Noise', `±${formatAmount(noise, type)}`),
  ];
}

/**
 * What ended the longest wait under a box.
 * @param {import('./call_tree.js').CallTree} tree
 * @param {number} node
 */
function describeCause(tree, node) {
  const [wait] = hasWaits(tree.type.name) ? waitsAmong(tree.profile, tree.samplesUnder(node)) : [];
  if (!wait) return '';
  return `Waits in ${wait.site}, ${describeWakers(wait)}.${viewOfCulprits(wait, false) ? ' Shift-click or w for the culprit.' : ''}`;
}

/** The facts about one box or one moment, beside the pointer. */
export class Tooltip {
  root = element('div', 'flame-tooltip');
  /** @type {{tree: object, node: number, text: string} | null} Each move of the pointer asks for it. */ #cause = null;

  constructor() {
    this.root.role = 'tooltip';
    this.hide();
  }

  hide() {
    this.root.hidden = true;
  }

  /**
   * @param {import('./flame_painter.js').Scene} scene
   * @param {number} node
   * @param {number} x In the window.
   * @param {number} y
   */
  show({tree, zoomed}, node, x, y) {
    const {name, kind, binary, source} = tree.frameOf(node);
    const row = (/** @type {string} */ title, /** @type {number} */ amount) => {
      const cells = [formatAmount(amount, tree.type), formatShare(amount, tree.whole)];
      if (zoomed > 0 && node > zoomed) {
        cells.push(`${formatShare(amount, tree.total[zoomed])} of the zoom`);
      }
      return tooltipRow(title, ...cells);
    };
    const change = tree.changeOf(node);
    const rows = change ? changeRows(change, tree.type) :
        [row('Total', tree.total[node]), row('Self', tree.self[node])];
    const origin = [FRAME_KINDS[kind].title, binary.startsWith('[') ? '' : binary, source];
    if (tree !== this.#cause?.tree || node !== this.#cause.node) this.#cause = {tree, node, text: describeCause(tree, node)};
    this.place(x, y,
        element('strong', '', name),
        element('table', '', ...rows),
        element('p', '', this.#cause.text),
        element('small', '', kind === LABEL_KIND ? '' : origin.filter(Boolean).join(' · ')));
  }

  /**
   * @param {number} x In the window.
   * @param {number} y
   * @param {Node[]} content
   */
  place(x, y, ...content) {
    this.root.replaceChildren(...content);
    this.root.hidden = false;
    const {width, height} = this.root.getBoundingClientRect();
    const left = Math.min(x + POINTER_GAP, innerWidth - width - POINTER_GAP);
    const below = y + POINTER_GAP + height < innerHeight;
    const top = below ? y + POINTER_GAP : y - POINTER_GAP - height;
    this.root.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
  }
}
