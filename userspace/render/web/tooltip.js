import {element} from './dom.js';
import {FRAME_KINDS, LABEL_KIND} from './palette.js';
import {formatAmount, formatShare} from './units.js';

const POINTER_GAP = 14;

/** The facts about one box, beside the pointer. */
export class Tooltip {
  root = element('div', 'flame-tooltip');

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
      const cells = [formatAmount(amount, tree.type), formatShare(amount, tree.total[0])];
      if (zoomed > 0 && node > zoomed) {
        cells.push(`${formatShare(amount, tree.total[zoomed])} of the zoom`);
      }
      return element('tr', '', element('th', '', title), ...cells.map((c) => element('td', '', c)));
    };
    const origin = [FRAME_KINDS[kind].title, binary.startsWith('[') ? '' : binary, source];
    this.root.replaceChildren(
        element('strong', '', name),
        element('table', '', row('Total', tree.total[node]), row('Self', tree.self[node])),
        element('small', '', kind === LABEL_KIND ? '' : origin.filter(Boolean).join(' · ')));
    this.root.hidden = false;

    const {width, height} = this.root.getBoundingClientRect();
    const left = Math.min(x + POINTER_GAP, innerWidth - width - POINTER_GAP);
    const below = y + POINTER_GAP + height < innerHeight;
    const top = below ? y + POINTER_GAP : y - POINTER_GAP - height;
    this.root.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
  }
}
