import {element} from '../common/dom.js';
import {FlamePainter, ROW_HEIGHT, boxOf} from './flame_painter.js';
import {searchTree, sumMatches} from './search.js';
import {Tooltip} from './tooltip.js';

/** @typedef {import('./call_tree.js').CallTree} CallTree */

/**
 * An interactive flame graph, root at the top, that fills and scrolls its container. It fires
 * "change" when its tree, zoom, selection or search does, "zoom" when the reader zooms, and "follow"
 * on a click with Shift.
 */
export class FlameGraph extends EventTarget {
  /** @type {import('./flame_painter.js').Scene} */ #scene;
  #selected = -1;
  /** @type {((name: string) => boolean) | null} */ #isMatch = null;
  /** @type {ReturnType<typeof sumMatches> | null} */ #matched = null;  // Each move of the pointer asks for it.
  #container;
  // A canvas cannot be as tall as a deep stack, so it stays in view while this scrolls.
  #extent = element('div');
  #canvas = element('canvas');
  #outline = element('div', 'flame-outline');  // Moving it needs no repaint.
  #tooltip = new Tooltip();

  /**
   * @param {HTMLElement} container
   * @param {CallTree} tree
   */
  constructor(container, tree) {
    super();
    this.#scene = {tree, zoomed: 0, matches: null, width: 0, height: 0, scrollTop: 0};
    this.#container = container;
    container.classList.add('flame-graph');
    container.tabIndex = 0;
    container.role = 'application';
    container.ariaLabel = 'Flame graph. Arrow keys move, Enter zooms, Escape resets.';
    this.#extent.append(this.#canvas, this.#outline);
    container.replaceChildren(this.#extent, this.#tooltip.root);

    this.#canvas.addEventListener('mousemove', (event) => this.#onHover(event));
    this.#canvas.addEventListener('mouseleave', () => this.#tooltip.hide());
    this.#canvas.addEventListener('click', (event) => {
      const node = this.#nodeAt(event);
      if (node < 0) return;
      if (!event.shiftKey) return this.#zoomByHand(node);
      this.#selected = node;
      this.dispatchEvent(new Event('follow'));
    });
    container.addEventListener('keydown', (event) => this.#onKey(event));
    container.addEventListener('scroll', () => this.paint());
    new ResizeObserver(() => this.paint()).observe(container);  // This also paints the first time.
    this.#setZoom(0);
  }

  get tree() {
    return this.#scene.tree;
  }

  get zoomed() {
    return this.#scene.zoomed;
  }

  /** The node under the pointer or the keyboard's cursor; without one, the zoomed node. */
  get current() {
    return this.#selected >= 0 ? this.#selected : this.zoomed;
  }

  /** What the search matches within the zoom; null without a search. */
  get matched() {
    return this.#matched ??= this.#scene.matches && sumMatches(this.tree, this.#scene.matches, this.zoomed);
  }

  /** Scrolls to the widest match, unless that is in sight with some of its callees. */
  revealMatch() {
    const node = this.matched?.widest ?? -1;
    if (node < 0) return;
    const y = this.tree.depth[node] * ROW_HEIGHT;
    const {scrollTop, clientHeight} = this.#container;
    if (y >= scrollTop && y + 3 * ROW_HEIGHT <= scrollTop + clientHeight) return;
    this.#container.scrollTop = y - ROW_HEIGHT * Math.floor(clientHeight / 2 / ROW_HEIGHT);
  }

  /**
   * Keeps the search, and the zoom as far as the new tree has that path.
   * @param {CallTree} tree
   */
  show(tree) {
    const zoomed = tree.findLike(this.tree, this.zoomed);
    this.#scene.tree = tree;
    this.#scene.matches = this.#isMatch && searchTree(tree, this.#isMatch);
    this.zoomTo(zoomed);
  }

  /** @param {((name: string) => boolean) | null} isMatch */
  search(isMatch) {
    this.#isMatch = isMatch;
    this.#scene.matches = isMatch && searchTree(this.tree, isMatch);
    this.#matched = null;
    this.paint();
    this.#announce();
  }

  /** @param {number} node */
  zoomTo(node) {
    this.#setZoom(node);
    this.paint();
    this.#announce();
  }

  /** @param {number} node */
  #zoomByHand(node) {
    this.zoomTo(node);
    this.dispatchEvent(new Event('zoom'));
  }

  /** @param {number} node */
  #setZoom(node) {
    const {depth, end} = this.tree;
    let deepest = 0;
    for (let each = node; each < end[node]; each++) deepest = Math.max(deepest, depth[each]);
    this.#extent.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    this.#scene.zoomed = node;
    this.#matched = null;
    this.#selected = -1;
    this.#tooltip.hide();
    this.#scrollTo(node);
  }

  /** Call this after a change of theme. */
  paint() {
    const scene = this.#scene;
    scene.width = this.#extent.clientWidth;
    scene.height = Math.min(this.#container.clientHeight, this.#extent.clientHeight);
    scene.scrollTop = this.#container.scrollTop;
    new FlamePainter(this.#canvas, scene).paint();
    this.#placeOutline();
  }

  #placeOutline() {
    this.#outline.hidden = this.#selected < 0;
    if (this.#selected < 0) return;
    const {x, y, width} = boxOf(this.#scene, this.#selected);
    Object.assign(this.#outline.style,
        {left: `${x}px`, top: `${y}px`, width: `${width - 1}px`, height: `${ROW_HEIGHT - 1}px`});
  }

  #announce() {
    this.#placeOutline();
    this.dispatchEvent(new Event('change'));
  }

  /** @param {number} node */
  #scrollTo(node) {
    const y = this.tree.depth[node] * ROW_HEIGHT;
    const {scrollTop, clientHeight} = this.#container;
    this.#container.scrollTop = Math.min(y, Math.max(scrollTop, y + ROW_HEIGHT - clientHeight));
  }

  /** @param {MouseEvent} event */
  #nodeAt({clientX, clientY}) {
    const {tree, zoomed, width, scrollTop} = this.#scene;
    const {left, top} = this.#canvas.getBoundingClientRect();
    const depth = Math.max(0, Math.floor((clientY - top + scrollTop) / ROW_HEIGHT));
    const offset = tree.start[zoomed] + ((clientX - left) / width) * tree.total[zoomed];
    let node = zoomed;
    while (tree.depth[node] > depth) node = tree.parent[node];
    while (tree.depth[node] < depth) {
      const child = tree.childrenOf(node).find((c) => offset < tree.start[c] + tree.total[c]);
      if (child === undefined) return -1;
      node = child;
    }
    return node;
  }

  /** @param {MouseEvent} event */
  #onHover(event) {
    const node = this.#nodeAt(event);
    this.#canvas.style.cursor = node < 0 ? '' : 'pointer';
    if (node < 0) this.#tooltip.hide();
    else this.#tooltip.show(this.#scene, node, event.clientX, event.clientY);
    if (node === this.#selected) return;
    this.#selected = node;
    this.#announce();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === 'Enter') this.#zoomByHand(this.current);
    else if (event.key.startsWith('Arrow')) this.#select(this.#neighbor(event.key) ?? this.current);
    else return;
    event.preventDefault();
  }

  /**
   * @param {string} key
   * @returns {number | undefined}
   */
  #neighbor(key) {
    const {tree, zoomed, current} = this;
    if (key === 'ArrowUp') return Math.max(tree.parent[current], 0);
    if (key === 'ArrowDown') {
      if (current < zoomed) return tree.pathTo(zoomed)[tree.depth[current]];
      return tree.childrenOf(current).sort((a, b) => tree.total[b] - tree.total[a])[0];
    }
    const step = key === 'ArrowRight' ? 1 : -1;
    for (let node = current + step; node > zoomed && node < tree.end[zoomed]; node += step) {
      if (tree.depth[node] === tree.depth[current]) return node;
    }
    return undefined;
  }

  /** @param {number} node */
  #select(node) {
    this.#selected = node;
    this.#scrollTo(node);
    this.#announce();
    const {x, y} = boxOf(this.#scene, node);
    const {left, top} = this.#canvas.getBoundingClientRect();
    const middle = top + y - this.#container.scrollTop + ROW_HEIGHT / 2;
    this.#tooltip.show(this.#scene, node, left + x, middle);
  }
}
