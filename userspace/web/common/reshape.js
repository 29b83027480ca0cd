// Profiles made from profiles.
import {compileName} from '../flame/search.js';
import {compileSelector} from './selector.js';

/** @typedef {import('./profile.js').Profile} Profile */

/**
 * @param {Profile} profile
 * @param {number[]} order The samples to keep.
 */
function pickSamples({samples}, order) {
  const pick = (/** @type {number[]} */ column) => order.map((sample) => column[sample]);
  return {stack: pick(samples.stack), labels: pick(samples.labels), values: samples.values.map(pick)};
}

/** @param {Profile} profile */
export function wholeValuesOf({wholeValues, samples}) {
  return wholeValues ?? samples.values.map((column) => column.reduce((sum, value) => sum + value, 0));
}

/**
 * @param {Profile} profile
 * @param {(labels: Map<string, string>) => boolean} keep
 * @returns {Profile}
 */
export function selectSamples(profile, keep) {
  const kept = profile.labelSets.map(keep);
  if (!kept.includes(false)) return profile;
  const {labels} = profile.samples;
  const order = [...labels.keys()].filter((sample) => kept[labels[sample]]);
  return {...profile, samples: pickSamples(profile, order)};
}

/**
 * Keeps the stacks that the report blames on a function, and not those of the functions that it calls.
 * @param {Profile} profile
 * @param {string} name
 * @returns {Profile}
 */
export function selectSite(profile, name) {
  if (!name) return profile;
  const kept = profile.sites.map(compileName(name));
  const {stack} = profile.samples;
  const order = [...stack.keys()].filter((sample) => kept[stack[sample]]);
  return {...profile, samples: pickSamples(profile, order), wholeValues: wholeValuesOf(profile)};
}

/**
 * Roots the graph at a function, with its callees below it, or reversed with its callers. Without
 * a function, a reversed graph starts at the leaves.
 * @param {Profile} profile
 * @param {string} name
 * @param {boolean} reversed
 * @returns {Profile}
 */
export function rerootProfile(profile, name, reversed) {
  if (!name && !reversed) return profile;
  const isRoot = profile.frames.map((frame) => frame.name === name);
  const stacks = profile.stacks.map((stack) => {
    const path = reversed ? [...stack].reverse() : stack;
    const start = name ? path.findIndex((frame) => isRoot[frame]) : 0;
    return start > 0 ? path.slice(start) : start === 0 ? path : [];
  });
  const nameIds = Int32Array.from(profile.frames, ({nameId}) => nameId);
  const {stack} = profile.samples;
  const order = [...stack.keys()].filter((sample) => !name || stacks[stack[sample]].length > 0);
  order.sort((a, b) => {
    const left = stacks[stack[a]];
    const right = stacks[stack[b]];
    for (let level = 0; level < left.length && level < right.length; level++) {
      const difference = nameIds[left[level]] - nameIds[right[level]];
      if (difference !== 0) return difference;
    }
    return left.length - right.length;
  });
  return {...profile, stacks, samples: pickSamples(profile, order), ...(name && {wholeValues: wholeValuesOf(profile)})};
}

/** Applies a selector, and gives the same object for the same question, so that nothing is redrawn. */
export class ProfileFilter {
  /** @type {{profile: Profile, selector: string, result: Profile} | null} */ #last = null;

  /**
   * @param {Profile} profile
   * @param {string} selector
   */
  apply(profile, selector) {
    if (profile !== this.#last?.profile || selector !== this.#last.selector) {
      this.#last = {profile, selector, result: selectSamples(profile, compileSelector(selector))};
    }
    return this.#last.result;
  }
}
