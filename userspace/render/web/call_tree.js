import {LABEL_KIND} from './palette.js';

/** @typedef {import('./profile.js').Frame} Frame */
/** @typedef {import('./profile.js').Profile} Profile */

/**
 * The boxes of a flame graph. A node is an index into columns, and nodes are in preorder with the
 * root at 0, so the subtree of `node` is the range [node, end[node]).
 */
export class CallTree {
  /** @type {number[]} */ frame = [];
  /** @type {number[]} */ parent = [];
  /** @type {number[]} */ depth = [];
  /** @type {number[]} */ total = [];
  /** @type {number[]} */ #votes = [];
  /** @type {number[]} */ #lastPath = [];

  /**
   * @param {Profile} profile
   * @param {number} type An index into the profile's types.
   * @param {string[]} groupBy Labels whose values become root frames, outermost first.
   */
  constructor(profile, type, groupBy) {
    this.type = profile.types[type];
    this.frames = [...profile.frames];
    this.#addNode(this.#addLabelFrame('all'), -1, 0);
    const {stack, values} = profile.samples;
    for (const {roots, samples} of this.#groupSamples(profile, groupBy)) {
      for (const sample of samples) {
        const value = values[type][sample];
        if (value > 0) this.#addPath(roots, profile.stacks[stack[sample]], value);
      }
    }

    this.size = this.frame.length;
    this.end = new Uint32Array(this.size);
    this.start = new Float64Array(this.size);
    this.self = new Float64Array(this.total);
    this.#layOut();
  }

  /** @param {number} node */
  frameOf(node) {
    return this.frames[this.frame[node]];
  }

  /** @param {number} node */
  childrenOf(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) {
      children.push(child);
    }
    return children;
  }

  /**
   * The nodes from below the root down to `node`.
   * @param {number} node
   */
  pathTo(node) {
    const path = [];
    for (; node > 0; node = this.parent[node]) path.push(node);
    return path.reverse();
  }

  /**
   * The node with the same callers and name as one of another tree, or else its nearest caller.
   * @param {CallTree} other
   * @param {number} otherNode
   */
  findLike(other, otherNode) {
    let node = 0;
    for (const step of other.pathTo(otherNode)) {
      const {name} = other.frameOf(step);
      const child = this.childrenOf(node).find((each) => this.frameOf(each).name === name);
      if (child === undefined) break;
      node = child;
    }
    return node;
  }

  /** @param {string} name */
  #addLabelFrame(name) {
    const nameId = -1 - this.frames.length;
    return this.frames.push({name, nameId, kind: LABEL_KIND, binary: '', source: ''}) - 1;
  }

  /**
   * @param {Profile} profile
   * @param {string[]} groupBy
   */
  #groupSamples(profile, groupBy) {
    /** @type {Map<string, number>} */
    const frameOfName = new Map();
    /** @type {Map<string, {roots: number[], samples: number[]}>} */
    const groups = new Map();
    const groupOfLabels = profile.labelSets.map((labels) => {
      const roots = groupBy.map((key) => {
        const name = labels.get(key) ?? `[no ${key}]`;
        const frame = frameOfName.get(name) ?? this.#addLabelFrame(name);
        frameOfName.set(name, frame);
        return frame;
      });
      const group = groups.get(roots.join()) ?? {roots, samples: []};
      groups.set(roots.join(), group);
      return group;
    });
    profile.samples.labels.forEach((labels, sample) => groupOfLabels[labels].samples.push(sample));

    const {compare} = new Intl.Collator('en', {numeric: true});
    return [...groups.values()].sort(({roots: left}, {roots: right}) => {
      const i = left.findIndex((frame, level) => frame !== right[level]);
      if (i < 0) return 0;
      return compare(this.frames[left[i]].name, this.frames[right[i]].name) || left[i] - right[i];
    });
  }

  /**
   * Paths arrive sorted, so one can share nodes only with the one before it.
   * @param {number[]} roots
   * @param {number[]} stack
   * @param {number} value
   */
  #addPath(roots, stack, value) {
    const path = this.#lastPath;
    this.total[0] += value;
    for (let level = 0; level < roots.length + stack.length; level++) {
      const frame = level < roots.length ? roots[level] : stack[level - roots.length];
      if (level === path.length || this.frameOf(path[level]).nameId !== this.frames[frame].nameId) {
        if (level < path.length) path.length = level;
        path.push(this.#addNode(frame, level > 0 ? path[level - 1] : 0, level + 1));
      }
      this.total[path[level]] += value;
      this.#vote(path[level], frame, value);
    }
  }

  /**
   * @param {number} frame
   * @param {number} parent
   * @param {number} depth
   */
  #addNode(frame, parent, depth) {
    this.parent.push(parent);
    this.depth.push(depth);
    this.total.push(0);
    this.#votes.push(0);
    return this.frame.push(frame) - 1;
  }

  /**
   * A method can be interpreted, compiled and inlined in one box, which shows the majority's kind.
   * @param {number} node
   * @param {number} frame
   * @param {number} value
   */
  #vote(node, frame, value) {
    const lead = this.#votes[node] + (this.frame[node] === frame ? value : -value);
    if (lead < 0) this.frame[node] = frame;
    this.#votes[node] = Math.abs(lead);
  }

  #layOut() {
    const {parent, total, self, start, end} = this;
    for (let node = 1; node < this.size; node++) {
      const caller = parent[node];
      start[node] = start[caller] + total[caller] - self[caller];
      self[caller] -= total[node];
    }
    for (let node = this.size - 1; node >= 0; node--) {
      end[node] ||= node + 1;
      if (node > 0) end[parent[node]] ||= end[node];  // The last callee is seen first.
    }
  }
}
