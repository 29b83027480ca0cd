import {FOR_FINGERS, printable} from '../common/dom.js';
import {withoutPackage} from '../common/long_names.js';
import {FRAME_KINDS, colorOfChange, colorOfFrame} from './palette.js';

export const ROW_HEIGHT = FOR_FINGERS ? 28 : 20;
const BOX_FONT = '12px Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';
const TEXT_INSET = 5;
const MIN_SEPARATE_WIDTH = 2;
const MIN_SHADED_WIDTH = 8;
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

/** @typedef {{row: number, color: string, from: number, to: number}} Run */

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
    const {tree, zoomed, scrollTop} = this.#scene;
    const inSight = (/** @type {number} */ node) => node >= 0 && (tree.depth[node] + 1) * ROW_HEIGHT > scrollTop;
    this.#context.globalAlpha = 0.6;
    for (let node = tree.parent[zoomed]; inSight(node); node = tree.parent[node]) this.#paintBox(node);
    this.#context.globalAlpha = 1;
    this.#paintSubtree();
  }

  /** Of the boxes within one pixel, the first is drawn, and the first that leads to a match. */
  #paintSubtree() {
    const {tree: {start, total, depth, end}, zoomed, matches, width: fullWidth, height, scrollTop} = this.#scene;
    const scale = fullWidth / total[zoomed];
    const [firstRow, lastRow] = [scrollTop, scrollTop + height].map((y) => Math.floor(y / ROW_HEIGHT));
    const [paintedUntil, matchedUntil] = [new Float64Array(lastRow + 1), new Float64Array(lastRow + 1)];
    /** @type {Run[]} */
    const runs = Array.from({length: lastRow - firstRow + 1}, (_, i) => ({row: firstRow + i, color: '', from: 0, to: 0}));
    for (let node = zoomed; node < end[zoomed];) {
      const row = depth[node];
      const x = (start[node] - start[zoomed]) * scale;
      const width = total[node] * scale;
      const until = matches?.subtrees[node] ? matchedUntil : paintedUntil;
      if (row > lastRow || (width < 1 && x + width <= until[row])) {
        node = end[node];
        continue;
      }
      paintedUntil[row] = until[row] = x + Math.max(width, 1);
      if (row >= firstRow && width < MIN_SEPARATE_WIDTH) this.#addSliver(runs[row - firstRow], node, x, width);
      else if (row >= firstRow) this.#paintBox(node);
      node++;
    }
    for (const run of runs) this.#paintRun(run);
  }

  /**
   * Most boxes are slivers. Those that touch and have one colour are drawn as one.
   * @param {Run} run
   * @param {number} node
   * @param {number} x
   * @param {number} width
   */
  #addSliver(run, node, x, width) {
    const color = this.#colorOf(node, width);
    const from = Math.round(x);
    const to = Math.max(Math.round(x + width), from + 1);
    if (run.color === this.#theme.match && to <= run.to) return;  // A match stays in sight.
    if (color !== run.color || from > run.to) {
      this.#paintRun(run);
      run.color = color;
      run.from = from;
    }
    run.to = to;
  }

  /** @param {Run} run */
  #paintRun({row, color, from, to}) {
    if (!color) return;
    this.#setFill(color);
    this.#context.fillRect(from, row * ROW_HEIGHT, to - from, ROW_HEIGHT - 1);
  }

  /**
   * @param {number} node
   * @param {number} width
   */
  #colorOf(node, width) {
    const {tree, matches} = this.#scene;
    if (matches) return matches.frames[tree.frame[node]] ? this.#theme.match : this.#theme.faded;
    const change = tree.changeOf(node);
    if (change) return colorOfChange(change.growth, this.#dark);
    const {kind, name} = tree.frameOf(node);
    return width < MIN_SHADED_WIDTH ? this.#kindColors[kind] : colorOfFrame(kind, name, this.#dark);
  }

  /** @param {number} node */
  #paintBox(node) {
    const {tree, matches} = this.#scene;
    const {x, y, width} = boxOf(this.#scene, node);
    const context = this.#context;
    this.#setFill(this.#colorOf(node, width));
    if (width < MIN_LABELLED_WIDTH) {
      const left = Math.round(x);
      context.fillRect(left, y, Math.max(Math.round(x + width) - left - 1, 1), ROW_HEIGHT - 1);
      return;
    }
    context.beginPath();
    context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2);
    context.fill();
    this.#setFill(matches && !matches.frames[tree.frame[node]] ? this.#theme.fadedText : '#1c1917');
    const text = this.#fit(printable(tree.frameOf(node).name), width - 2 * TEXT_INSET);
    context.fillText(text, x + TEXT_INSET, y + ROW_HEIGHT / 2);
  }

  /**
   * Setting a colour costs more than drawing a small box.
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
    const short = withoutPackage(name);
    let text = short.slice(0, maxLength);
    if (text === short && measure(text) <= room) return text;
    for (let width; text && (width = measure(`${text}…`)) > room;) {
      text = text.slice(0, Math.min(text.length - 1, Math.ceil((text.length * room) / width)));
    }
    return `${text}…`;
  }
}
