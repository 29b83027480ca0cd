import {element, fill} from '../common/dom.js';

const DETACHED_ROW_HEIGHT = 24;  // Until the list is on the page, and is drawn again.

/**
 * A list of any length, of which only the rows in sight exist. Arrows move and Enter chooses.
 * @template Item
 */
export class RowList {
  root;
  #extent = element('div', 'rows-extent');
  /** @type {Item[]} */ #items = [];
  /** @type {(item: Item) => boolean} */ #isChosen = () => false;
  /** @type {Map<number, HTMLElement>} By index. A row that is replaced under a finger loses the tap. */
  #rows = new Map();
  #cursor = 0;
  #options;

  /**
   * @param {object} options
   * @param {string} options.id
   * @param {string} options.label
   * @param {(item: Item) => import('../common/dom.js').Child[]} options.cells
   * @param {(item: Item) => void} options.choose
   */
  constructor(options) {
    this.#options = options;
    this.root = element('div',
        {id: options.id, className: 'rows', role: 'listbox', ariaLabel: options.label, tabIndex: 0},
        this.#extent);
    this.root.addEventListener('scroll', () => this.#draw());
    this.root.addEventListener('keydown', (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.root);
  }

  /**
   * @param {Item[]} items
   * @param {(item: Item) => boolean} isChosen
   */
  show(items, isChosen = () => false) {
    this.#items = items;
    this.#isChosen = isChosen;
    if (this.#cursor >= items.length) this.#cursor = 0;
    this.#rows.clear();
    this.#draw();
  }

  /** The style sheets set it, for the kind of list and of screen. */
  #rowHeight() {
    return parseFloat(getComputedStyle(this.root).getPropertyValue('--row-height')) || DETACHED_ROW_HEIGHT;
  }

  #draw() {
    const rowHeight = this.#rowHeight();
    this.#extent.style.height = `${this.#items.length * rowHeight}px`;
    const first = Math.floor(this.root.scrollTop / rowHeight);
    const inSight = this.#items.slice(first, first + Math.ceil(innerHeight / rowHeight) + 1);
    const rows = inSight.map((_, offset) => {
      const index = first + offset;
      const row = this.#rows.get(index) ?? this.#makeRow(index);
      row.className = index === this.#cursor ? 'row cursor' : 'row';
      Object.assign(row.style, {top: `${index * rowHeight}px`, height: `${rowHeight}px`});
      return row;
    });
    this.#rows = new Map(rows.map((row, offset) => [first + offset, row]));
    const {children} = this.#extent;
    if (rows.length !== children.length || rows.some((row, offset) => row !== children[offset])) fill(this.#extent, ...rows);
    this.root.setAttribute('aria-activedescendant', `${this.#options.id}-${this.#cursor}`);
  }

  /** @param {number} index */
  #makeRow(index) {
    const [{id, cells}, item] = [this.#options, this.#items[index]];
    return element('div', {
      id: `${id}-${index}`, role: 'option', ariaSelected: String(this.#isChosen(item)), onclick: () => this.#choose(index),
      ariaPosInSet: String(index + 1), ariaSetSize: String(this.#items.length),
    }, ...cells(item));
  }

  /** @param {number} index */
  #choose(index) {
    this.#cursor = index;
    this.#options.choose(this.#items[index]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const rowHeight = this.#rowHeight();
    const {scrollTop, clientHeight} = this.root;
    const page = Math.floor(clientHeight / rowHeight);
    const step = {ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity,
      End: Infinity, Enter: 0}[event.key];
    if (step === undefined || this.#items.length === 0) return;
    event.preventDefault();
    if (event.key === 'Enter') return this.#choose(this.#cursor);
    this.#cursor = Math.max(0, Math.min(this.#cursor + step, this.#items.length - 1));
    const top = this.#cursor * rowHeight;
    this.root.scrollTop = Math.min(top, Math.max(scrollTop, top + rowHeight - clientHeight));
    this.#draw();
  }
}
