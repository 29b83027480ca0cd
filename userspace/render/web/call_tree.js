import {LABEL_KIND, hashText} from './palette.js';

/** @typedef {import('./profile.js').Frame} Frame */
/** @typedef {import('./profile.js').Profile} Profile */

/**
 * @param {number} hash
 * @param {number} more
 */
function mixHash(hash, more) {
  return Math.imul(((hash << 5) | (hash >>> 27)) ^ more, 0x9e3779b1) >>> 0;
}

/**
 * The boxes of a flame graph. A node is an index into columns, and nodes are in preorder with the
 * root at 0, so the subtree of `node` is the range [node, end[node]).
 */
export class CallTree {
  /** @type {number[]} */ frame = [];
  /** @type {number[]} */ parent = [];
  /** @type {number[]} */ depth = [];
  /** @type {number[]} */ total = [];
  /** @type {number[]} */ #before = [];  // In a comparison, where `total` is the sum of both sides.
  /** @type {number[]} */ #votes = [];
  /** @type {number[]} */ #lastPath = [];

  /**
   * @param {Profile} profile
   * @param {number} type An index into the profile's types.
   * @param {string[]} groupBy Labels whose values become root frames, outermost first.
   */
  constructor(profile, type, groupBy) {
    this.type = profile.types[type];
    this.comparison = profile.comparison;
    this.frames = [...profile.frames];
    this.#addNode(this.#addLabelFrame('all'), -1, 0);
    const {stack, values} = profile.samples;
    for (const {roots, samples} of this.#groupSamples(profile, groupBy)) {
      for (const sample of samples) {
        const value = this.comparison ? values[0][sample] + values[1][sample] : values[type][sample];
        if (value === 0) continue;
        const path = profile.stacks[stack[sample]];
        this.#addPath(roots, path, value);
        if (this.comparison) this.#addBefore(roots.length + path.length, values[0][sample]);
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

  /**
   * Null unless this is a comparison. `growth` is from -1 (gone) to 1 (new), and 0 within noise.
   * @param {number} node
   */
  changeOf(node) {
    if (!this.comparison) return null;
    const before = this.#before[node];
    const after = this.total[node] - before;
    const noise = this.comparison.noiseOf(before, after);
    const growth = Math.abs(after - before) > noise ? (after - before) / Math.max(before, after) : 0;
    return {before, after, noise, growth};
  }

  /**
   * A short name for a node, which holds in any tree that has its path: its depth and a hash.
   * @param {number} node
   */
  addressOf(node) {
    const hash = this.pathTo(node).reduce((sum, step) => mixHash(sum, hashText(this.frameOf(step).name)), 0);
    return node === 0 ? '' : `${this.depth[node]}.${hash.toString(36)}`;
  }

  /**
   * -1 if there is none.
   * @param {string} address
   */
  nodeAt(address) {
    if (!address) return 0;
    const [depth, hash] = address.split('.').map((part, index) => parseInt(part, index ? 36 : 10));
    /** @type {number[]} */
    const nameHashes = [];
    const pathHashes = [0];
    for (let node = 1; node < this.size; node = this.depth[node] < depth ? node + 1 : this.end[node]) {
      const level = this.depth[node];
      const nameHash = nameHashes[this.frame[node]] ??= hashText(this.frameOf(node).name);
      pathHashes[level] = mixHash(pathHashes[level - 1], nameHash);
      if (level === depth && pathHashes[level] === hash) return node;
    }
    return -1;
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
   * @param {number} length Of the path that was added last.
   * @param {number} value
   */
  #addBefore(length, value) {
    this.#before[0] += value;
    for (let level = 0; level < length; level++) this.#before[this.#lastPath[level]] += value;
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
    if (this.comparison) this.#before.push(0);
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
