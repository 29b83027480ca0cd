import {printable} from './dom.js';
import {FRAME_KINDS, colorOfChange, colorOfFrame} from './palette.js';

export const ROW_HEIGHT = 20;
const BOX_FONT = '12px Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';
const TEXT_INSET = 5;
const MIN_SHADED_WIDTH = 4;
const MIN_LABELLED_WIDTH = 30;

/**
 * What is on the screen.
 * @typedef {object} Scene
 * @property {import('./call_tree.js').CallTree} tree
 * @property {number} zoomed The node that fills the width.
 * @property {import('./search.js').Matches | null} matches
 * @property {number} width
 * @property {number} height
 * @property {number} scrollTop
 */

/**
 * A node's place, from the graph's top left corner. Callers of the zoomed node fill the width.
 * @param {Scene} scene
 * @param {number} node
 */
export function boxOf({tree, zoomed, width}, node) {
  const y = tree.depth[node] * ROW_HEIGHT;
  if (node <= zoomed) return {x: 0, y, width};
  const scale = width / tree.total[zoomed];
  return {x: (tree.start[node] - tree.start[zoomed]) * scale, y, width: tree.total[node] * scale};
}

/** Draws the visible rows of a scene. The work follows the pixels, not the size of the tree. */
export class FlamePainter {
  #context;
  #scene;
  #dark;
  #theme;
  #kindColors;
  #fill = '';

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Scene} scene
   */
  constructor(canvas, scene) {
    canvas.width = Math.round(scene.width * devicePixelRatio);
    canvas.height = Math.round(scene.height * devicePixelRatio);
    canvas.style.height = `${scene.height}px`;
    const style = getComputedStyle(canvas);
    this.#dark = style.colorScheme === 'dark';
    this.#theme = {
      faded: style.getPropertyValue('--faded-box'),
      fadedText: style.getPropertyValue('--muted'),
      match: style.getPropertyValue('--match'),
    };
    this.#kindColors = FRAME_KINDS.map((_, kind) => colorOfFrame(kind, '', this.#dark));
    this.#scene = scene;
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#context.translate(0, -scene.scrollTop);
    this.#context.font = BOX_FONT;
    this.#context.textBaseline = 'middle';
  }

  paint() {
    const {tree, zoomed} = this.#scene;
    this.#context.globalAlpha = 0.6;
    for (let node = tree.parent[zoomed]; node >= 0; node = tree.parent[node]) this.#paintBox(node);
    this.#context.globalAlpha = 1;
    this.#paintSubtree();
  }

  /** Of the boxes within one pixel, the first is drawn, and the first that leads to a match. */
  #paintSubtree() {
    const {tree, zoomed, matches, height, scrollTop} = this.#scene;
    /** @type {number[][]} */
    const [paintedUntil, matchedUntil] = [[], []];
    for (let node = zoomed; node < tree.end[zoomed];) {
      const {x, y, width} = boxOf(this.#scene, node);
      const row = tree.depth[node] - tree.depth[zoomed];
      const until = matches?.subtrees[node] ? matchedUntil : paintedUntil;
      if (y > scrollTop + height || (width < 1 && x + width <= (until[row] ?? 0))) {
        node = tree.end[node];
        continue;
      }
      paintedUntil[row] = until[row] = x + Math.max(width, 1);
      this.#paintBox(node++);
    }
  }

  /** @param {number} node */
  #paintBox(node) {
    const {tree, matches, scrollTop} = this.#scene;
    const {x, y, width} = boxOf(this.#scene, node);
    if (y + ROW_HEIGHT < scrollTop) return;
    const context = this.#context;
    const matched = matches?.frames[tree.frame[node]];
    const faded = matches && !matched;
    const {kind, name} = tree.frameOf(node);
    const change = tree.changeOf(node);
    if (matches) this.#setFill(matched ? this.#theme.match : this.#theme.faded);
    else if (change) this.#setFill(colorOfChange(change.growth, this.#dark));
    else if (width < MIN_SHADED_WIDTH) this.#setFill(this.#kindColors[kind]);
    else this.#setFill(colorOfFrame(kind, name, this.#dark));
    if (width < MIN_SHADED_WIDTH) {
      context.fillRect(x, y, Math.max(width - 0.5, matched ? 1 : 0.6), ROW_HEIGHT - 1);
      return;
    }
    context.beginPath();
    context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2);
    context.fill();
    if (width < MIN_LABELLED_WIDTH) return;
    this.#setFill(faded ? this.#theme.fadedText : '#1c1917');
    const text = this.#fit(printable(name), width - 2 * TEXT_INSET);
    context.fillText(text, x + TEXT_INSET, y + ROW_HEIGHT / 2);
  }

  /**
   * Setting a colour costs more than drawing a sliver, and most boxes are slivers.
   * @param {string} color
   */
  #setFill(color) {
    if (color !== this.#fill) this.#context.fillStyle = this.#fill = color;
  }

  /**
   * Drops a Java or Go package before it cuts the end, which tells functions apart.
   * @param {string} name
   * @param {number} room
   */
  #fit(name, room) {
    const measure = (/** @type {string} */ text) => this.#context.measureText(text).width;
    const maxLength = Math.ceil(room / 2);
    if (name.length < maxLength && measure(name) <= room) return name;
    const short = name.replace(/^(?:[a-z]\w*\.){2,}(?=[A-Z])|^[\w.-]+\/(?:[\w.-]+\/)*(?=\w+\.)/, '');
    let text = short.slice(0, maxLength);
    if (text === short && measure(text) <= room) return text;
    for (let width; text && (width = measure(`${text}…`)) > room;) {
      text = text.slice(0, Math.min(text.length - 1, Math.ceil((text.length * room) / width)));
    }
    return `${text}…`;
  }
}
