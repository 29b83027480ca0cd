// Profiles made from profiles.
import {withoutLine} from './long_names.js';
import {cutProfile} from './recording_part.js';
import {compileName} from '../flame/search.js';
import {compileSelector, joinSelectors} from './selector.js';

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
  const isSite = compileName(name);
  const kept = profile.sites.map((site) => isSite(site) || isSite(withoutLine(site)));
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

/** Cuts and selects as a view says. The same question gets the same object, so that nothing is redrawn. */
export class ProfileFilter {
  /** @type {{profile: Profile, question: string, result: Profile} | null} */ #last = null;

  /**
   * @param {Profile} profile
   * @param {{part: string, filter?: string, cause?: string}} view
   */
  apply(profile, {part, filter = '', cause = ''}) {
    const question = JSON.stringify([part, cause, filter]);
    if (profile !== this.#last?.profile || question !== this.#last.question) {
      const result = selectSamples(cutProfile(profile, part), compileSelector(joinSelectors(cause, filter)));
      this.#last = {profile, question, result};
    }
    return this.#last.result;
  }
}
