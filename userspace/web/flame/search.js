// Finds functions in a call tree.

/**
 * @typedef {object} Matches
 * @property {boolean[]} frames Whether each of the tree's frames matches.
 * @property {Uint8Array} subtrees 1 for each node that matches or has a callee that does.
 */

/**
 * The report cuts names at 512 bytes, as those of C++ templates can be longer.
 * @param {string} wanted
 * @returns {(name: string) => boolean}
 */
export function compileName(wanted) {
  const mayBeCut = new TextEncoder().encode(wanted).length > 508;
  return (name) => mayBeCut ? name.startsWith(wanted) : name === wanted;
}

/**
 * Names are full of `(`, `[` and `+`, so a query counts both as text and as a pattern.
 * @param {string} typed
 * @returns {(name: string) => boolean}
 */
export function compileQuery(typed) {
  const query = typed.trim();
  const text = query.toLowerCase();
  try {
    const pattern = new RegExp(query, 'i');
    // As a pattern, "[truncated]" would match nearly every name.
    if (!/^\[.*\]$/.test(query)) {
      return (name) => pattern.test(name) || name.toLowerCase().includes(text);
    }
  } catch {
    // Not a pattern, so only text.
  }
  return (name) => name.toLowerCase().includes(text);
}

/**
 * @param {import('./call_tree.js').CallTree} tree
 * @param {(name: string) => boolean} isMatch
 * @returns {Matches}
 */
export function searchTree(tree, isMatch) {
  const frames = tree.frames.map(({name}, frame) => frame !== tree.frame[0] && isMatch(name));
  const subtrees = new Uint8Array(tree.size);
  for (let node = tree.size - 1; node > 0; node--) {
    if (frames[tree.frame[node]]) subtrees[node] = 1;
    subtrees[tree.parent[node]] |= subtrees[node];
  }
  return {frames, subtrees};
}

/**
 * What matches within the subtree of `root`: the `total` in or under matching frames, where recursion
 * counts once; the part of it in those frames themselves; and the widest of them, or -1.
 * @param {import('./call_tree.js').CallTree} tree
 * @param {Matches} matches
 * @param {number} root
 */
export function sumMatches(tree, matches, root) {
  const sum = {total: 0, self: 0, widest: -1};
  for (let node = root, counted = root; node < tree.end[root]; node = matches.subtrees[node] ? node + 1 : tree.end[node]) {
    if (!matches.frames[tree.frame[node]]) continue;
    sum.self += tree.self[node];
    if (node < counted) continue;
    counted = tree.end[node];
    sum.total += tree.total[node];
    if (sum.widest < 0 || tree.total[node] > tree.total[sum.widest]) sum.widest = node;
  }
  return sum;
}
