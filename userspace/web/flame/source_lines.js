// A function's amounts by source line.

/**
 * @typedef {object} SourceLine
 * @property {string} source Empty if unknown.
 * @property {number} line 0 if unknown.
 * @property {number} self
 * @property {number} total With what is called from the line. Under recursion, a sample counts once.
 */

/**
 * In the order of the source, since one name can stand for functions of several files.
 * @param {import('../common/profile.js').Profile} profile
 * @param {number} type
 * @param {string} name
 * @returns {SourceLine[]}
 */
export function sumLines({frames, stacks, samples}, type, name) {
  /** @type {Map<string, SourceLine & {lastSample: number}>} */
  const lines = new Map();
  const lineOfFrame = frames.map(({name: own, source, line}) => {
    if (own !== name) return undefined;
    const key = `${line} ${source}`;
    if (!lines.has(key)) lines.set(key, {source, line, self: 0, total: 0, lastSample: -1});
    return lines.get(key);
  });
  samples.values[type].forEach((value, sample) => {
    if (value === 0) return;
    stacks[samples.stack[sample]].forEach((frame, level, stack) => {
      const sum = lineOfFrame[frame];
      if (!sum) return;
      if (level === stack.length - 1) sum.self += value;
      if (sum.lastSample !== sample) sum.total += value;
      sum.lastSample = sample;
    });
  });
  return [...lines.values()].filter(({total}) => total > 0)
      .sort((a, b) => Number(!a.line) - Number(!b.line) || a.source.localeCompare(b.source) || a.line - b.line);
}
