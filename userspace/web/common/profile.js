// Unpacks the profile that web_profile.cc writes.

/** @typedef {{name: string, unit: string, level?: boolean, perSecond?: boolean}} ValueType */

/**
 * The tables are runs of packed numbers, which index `names`, `texts` and each other.
 * @typedef {object} PackedProfile
 * @property {string} title
 * @property {ValueType[]} types
 * @property {number} defaultType
 * @property {number} startMs Unix time; 0 if unknown.
 * @property {number} durationNs
 * @property {string[]} comments
 * @property {string[]} names Of functions, sorted.
 * @property {string[]} texts
 * @property {string} frames Each: name, kind, binary, source file, line.
 * @property {string} stacks Each: frames kept from the one before, count of new frames, those.
 * @property {string} sites For each stack: one more than the name of its site, or 0.
 * @property {string} labelSets Each: milliseconds that its agent recorded, count of labels, then key
 *     and value of each.
 * @property {string} samples Each: twice the step from the stack before (less one, if that goes back),
 *     label set, a value for each type.
 * @property {string} moments Empty if unknown. For each sample: their count, then of each, in
 *     microseconds: start less the one before, length, weight. The weight is 0 if it is the length,
 *     1 if it is the one before, and otherwise one too many.
 */

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} nameId Frames with the same one share a box.
 * @property {number} kind An index into FRAME_KINDS.
 * @property {string} binary
 * @property {string} source
 * @property {number} line 0 if unknown.
 */

/**
 * When the samples happened, in columns. Times are seconds from the profile's start.
 * @typedef {object} Moments
 * @property {number[]} first By sample, and one more: where its moments begin.
 * @property {Float64Array} start
 * @property {Float64Array} length
 * @property {Float64Array} weight Only its share of the sample's weights has a meaning.
 * @property {number} seconds From the start to the end. Merged recordings can have gaps, which their duration lacks.
 */

/**
 * Makes a profile's two types the two sides of a comparison.
 * @typedef {object} Comparison
 * @property {string} type The name of the sample type that is compared.
 * @property {(before: number, after: number) => number} noiseOf The change that chance explains.
 */

/**
 * @typedef {object} Profile
 * @property {ValueType[]} types
 * @property {number} defaultType
 * @property {number} startMs
 * @property {number} durationNs
 * @property {string[]} comments
 * @property {Comparison} [comparison]
 * @property {Frame[]} frames
 * @property {number[][]} stacks Frames, root first.
 * @property {string[]} sites By stack: the function that the report blames for it.
 * @property {number[]} [wholeValues] By type: the totals before the graph was narrowed to a function.
 * @property {Map<string, string>[]} labelSets
 * @property {number[]} recordedSeconds By label set; 0 if unknown.
 * @property {{stack: number[], labels: number[], values: number[][]}} samples Columns, sorted by
 *     the names in their stacks. `values` has one column for each type.
 * @property {Moments} [moments] Only of a whole recording.
 */

const PACKED_DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const DIGIT_OF_CODE = Uint8Array.from({length: 128}, (_, code) =>
  Math.max(0, PACKED_DIGITS.indexOf(String.fromCharCode(code))));

/**
 * Calls `readRow` until the table is used up.
 * @param {string} table
 * @param {(next: () => number) => void} readRow
 */
function unpackRows(table, readRow) {
  let position = 0;
  const next = () => {
    let number = 0;
    // Multiplication, because shifts would cut the number to 32 bits.
    for (let scale = 1; position < table.length; scale *= 32) {
      const digit = DIGIT_OF_CODE[table.charCodeAt(position++)];
      number += (digit & 31) * scale;
      if (digit < 32) break;
    }
    return number;
  };
  while (position < table.length) readRow(next);
}

/**
 * @param {string} table
 * @param {number} durationNs
 * @returns {Moments}
 */
function unpackMoments(table, durationNs) {
  const first = [0];
  /** @type {number[][]} */
  const [starts, lengths, weights] = [[], [], []];
  unpackRows(table, (next) => {
    for (let count = next(), start = 0, weight = 0; count > 0; count--) {
      start += next();
      const [length, code] = [next(), next()];
      weight = code === 0 ? length : code === 1 ? weight : code - 1;
      starts.push(start / 1e6);
      lengths.push(length / 1e6);
      weights.push(weight);
    }
    first.push(starts.length);
  });
  return {first, start: new Float64Array(starts), length: new Float64Array(lengths), weight: new Float64Array(weights),
    seconds: starts.reduce((end, start, moment) => Math.max(end, start + lengths[moment]), durationNs / 1e9)};
}

/**
 * @param {PackedProfile} packed
 * @returns {Profile}
 */
export function unpackProfile({types, defaultType, startMs, durationNs, comments, names, texts, ...packed}) {
  /** @type {Profile} */
  const profile = {
    types, defaultType, startMs, durationNs, comments,
    frames: [],
    stacks: [],
    sites: [],
    labelSets: [],
    recordedSeconds: [],
    samples: {stack: [], labels: [], values: types.map(() => [])},
  };
  const {frames, stacks, labelSets, samples} = profile;
  unpackRows(packed.frames, (next) => {
    const nameId = next();
    frames.push({
      name: names[nameId], nameId, kind: next(), binary: texts[next()], source: texts[next()], line: next(),
    });
  });
  unpackRows(packed.stacks, (next) => {
    const last = stacks[stacks.length - 1];
    const kept = next();
    const stack = new Array(kept + next());
    for (let level = 0; level < stack.length; level++) stack[level] = level < kept ? last[level] : next() | 0;
    stacks.push(stack);
  });
  unpackRows(packed.sites, (next) => profile.sites.push(names[next() - 1] ?? ''));
  unpackRows(packed.labelSets, (next) => {
    profile.recordedSeconds.push(next() / 1000);
    const labels = new Map();
    for (let count = next(); count > 0; count--) labels.set(texts[next()], texts[next()]);
    labelSets.push(labels);
  });
  unpackRows(packed.samples, (next) => {
    const step = next();
    samples.stack.push((samples.stack.at(-1) ?? 0) + (step % 2 ? -(step + 1) : step) / 2);
    samples.labels.push(next());
    for (const column of samples.values) column.push(next());
  });
  if (packed.moments) profile.moments = unpackMoments(packed.moments, durationNs);
  return profile;
}
