import {LABEL_KIND, hashText} from './palette.js';

/** @typedef {import('../common/profile.js').Frame} Frame */
/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {{sample: number, frames: number[], shared: number}} Path */

/**
 * @param {number} hash
 * @param {number} more
 */
function mixHash(hash, more) {
  return Math.imul(((hash << 5) | (hash >>> 27)) ^ more, 0x9e3779b1) >>> 0;
}

/**
 * Paths are sorted, so one can share nodes only with the one before it. This notes how many.
 * @param {Path[]} paths
 * @param {Int32Array} nameIds By frame.
 */
function countNodes(paths, nameIds) {
  let count = 0;
  /** @type {number[]} */
  let last = [];
  for (const path of paths) {
    const {frames} = path;
    const most = Math.min(frames.length, last.length);
    let shared = 0;
    while (shared < most && nameIds[frames[shared]] === nameIds[last[shared]]) shared++;
    path.shared = shared;
    count += frames.length - shared;
    if (shared < frames.length) last = frames;
  }
  return count;
}

/**
 * The boxes of a flame graph. A node is an index into columns, and nodes are in preorder with the
 * root at 0, so the subtree of `node` is the range [node, end[node]).
 */
export class CallTree {
  #samples;
  #leaves;  // The node at which each of those ends.
  #before;  // Only in a comparison, where `total` is the sum of both sides.

  /**
   * @param {Profile} profile
   * @param {number} type An index into the profile's types.
   * @param {string[]} groupBy Labels whose values become root frames, outermost first.
   */
  constructor(profile, type, groupBy) {
    this.profile = profile;
    this.type = profile.types[type];
    this.comparison = profile.comparison;
    this.frames = [...profile.frames];
    const all = this.#addLabelFrame(profile.wholeValues ? 'selected' : 'all');
    const {stack, values} = profile.samples;
    const weights = this.comparison ? values[0].map((before, sample) => before + values[1][sample]) : values[type];
    const paths = this.#groupSamples(profile, groupBy).flatMap(({roots, samples}) =>
      samples.filter((sample) => weights[sample] > 0).map((sample) => {
        const frames = profile.stacks[stack[sample]];
        return {sample, frames: roots.length > 0 ? roots.concat(frames) : frames, shared: 0};
      }));

    // There can be millions of nodes, so they are counted first, and the columns never grow.
    this.size = 1 + countNodes(paths, Int32Array.from(this.frames, ({nameId}) => nameId));
    this.frame = new Int32Array(this.size).fill(all, 0, 1);
    this.parent = new Int32Array(this.size).fill(-1, 0, 1);
    this.depth = new Int32Array(this.size);
    this.end = new Int32Array(this.size);
    this.start = new Float64Array(this.size);
    this.self = new Float64Array(this.size);
    const leaves = this.#leaves = this.#addPaths(paths, weights);
    this.#samples = paths.map(({sample}) => sample);
    this.total = this.#sumSubtrees(this.self.slice());
    const wholeColumns = profile.wholeValues?.filter((_, each) => this.comparison || each === type);
    /** What shares are of: more than the root has, if the graph shows only one function. */
    this.whole = wholeColumns?.reduce((sum, value) => sum + value) ?? this.total[0];
    this.#before = new Float64Array(this.comparison ? this.size : 0);
    if (this.comparison) {
      paths.forEach(({sample}, index) => this.#before[leaves[index]] += values[0][sample]);
      this.#sumSubtrees(this.#before);
    }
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
   * The profile's samples that end in a node or below it.
   * @param {number} node
   */
  samplesUnder(node) {
    return this.#samples.filter((_, index) => this.#leaves[index] >= node && this.#leaves[index] < this.end[node]);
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
    return this.frames.push({name, nameId, kind: LABEL_KIND, binary: '', source: '', line: 0}) - 1;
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
   * Returns the node at which each path ends.
   * @param {Path[]} paths
   * @param {number[]} weights
   */
  #addPaths(paths, weights) {
    const {frame, parent, depth, self} = this;
    const kinds = Uint8Array.from(this.frames, ({kind}) => kind);
    const open = [0];  // The last path's nodes, by depth.
    const leads = [0];
    let count = 1;
    return paths.map(({sample, frames, shared}) => {
      const weight = weights[sample];
      // A method can be interpreted, compiled and inlined in one box, which shows the majority's kind.
      for (let level = 1; level <= shared; level++) {
        const lead = leads[level] + (kinds[frame[open[level]]] === kinds[frames[level - 1]] ? weight : -weight);
        if (lead < 0) frame[open[level]] = frames[level - 1];
        leads[level] = Math.abs(lead);
      }
      for (let level = shared + 1; level <= frames.length; level++) {
        frame[count] = frames[level - 1];
        parent[count] = open[level - 1];
        depth[count] = level;
        leads[level] = weight;
        open[level] = count++;
      }
      self[open[frames.length]] += weight;
      return open[frames.length];
    });
  }

  /** @param {Float64Array} amounts Each node's own, to which its callees' are added. */
  #sumSubtrees(amounts) {
    const {parent} = this;
    for (let node = this.size - 1; node > 0; node--) amounts[parent[node]] += amounts[node];
    return amounts;
  }

  #layOut() {
    const {parent, depth, total, start, end} = this;
    const nextStart = [0, 0];  // By depth.
    for (let node = 1; node < this.size; node++) {
      start[node] = nextStart[depth[node] + 1] = nextStart[depth[node]];
      nextStart[depth[node]] += total[node];
    }
    for (let node = this.size - 1; node >= 0; node--) {
      end[node] ||= node + 1;
      if (node > 0) end[parent[node]] ||= end[node];  // The last callee is seen first.
    }
  }
}
