// Finds functions in a call tree.

/**
 * @typedef {object} Matches
 * @property {boolean[]} frames Whether each of the tree's frames matches.
 * @property {Uint8Array} subtrees 1 for each node that matches or has a callee that does.
 */

/**
 * Names are full of `(`, `[` and `+`, so a query counts both as text and as a pattern.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
export function compileQuery(query) {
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
 * @param {string} query
 * @returns {Matches}
 */
export function searchTree(tree, query) {
  const isMatch = compileQuery(query);
  const frames = tree.frames.map(({name}, frame) => frame !== tree.frame[0] && isMatch(name));
  const subtrees = new Uint8Array(tree.size);
  for (let node = tree.size - 1; node > 0; node--) {
    if (frames[tree.frame[node]]) subtrees[node] = 1;
    subtrees[tree.parent[node]] |= subtrees[node];
  }
  return {frames, subtrees};
}

/**
 * The amount in or under matching frames, within the subtree of `root`. Recursion counts once.
 * @param {import('./call_tree.js').CallTree} tree
 * @param {Matches} matches
 * @param {number} root
 */
export function matchedAmount(tree, matches, root) {
  let amount = 0;
  for (let node = root; node < tree.end[root];) {
    const matched = matches.frames[tree.frame[node]];
    if (matched) amount += tree.total[node];
    node = matched || !matches.subtrees[node] ? tree.end[node] : node + 1;
  }
  return amount;
}
