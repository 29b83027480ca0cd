// A part of a recording's time. Numbers are seconds from the recording's start.
import {formatSeconds} from './units.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */

export const SHORTEST_PART = 0.001;

/**
 * Reads the like of "3.05-3.4". Null if that is not what it is, or if it lies outside the recording.
 * @param {string} text
 * @param {number} seconds How long the recording is.
 * @returns {TimeSpan | null}
 */
export function parsePart(text, seconds = Infinity) {
  const [from, to] = /^([\d.]+)-([\d.]+)$/.exec(text)?.slice(1).map(Number) ?? [];
  return from < Math.min(to, seconds) ? {from, to: Math.min(to, seconds)} : null;
}

/**
 * In whole milliseconds, which leave nothing of the span out.
 * @param {TimeSpan} span
 */
export function encodePart({from, to}) {
  const first = Math.max(0, Math.floor(1000 * from + 1e-6));
  return `${first / 1000}-${Math.max(first + 1, Math.ceil(1000 * to - 1e-6)) / 1000}`;
}

/**
 * As `--from` and `--to` take it, and a capture's routes.
 * @param {TimeSpan | null} part
 * @returns {Record<string, string>}
 */
export function partParameters(part) {
  return part ? {from: `${Math.round(1000 * part.from)}ms`, to: `${Math.round(1000 * part.to)}ms`} : {};
}

/** @param {TimeSpan} part */
export function formatPart({from, to}) {
  return `${from.toFixed(3)} – ${to.toFixed(3)} s (${formatSeconds(to - from)})`;
}

/**
 * @param {Profile} profile
 * @returns {import('../findings/findings_view.js').MomentFinder}
 */
export function momentsInRecording({startMs, moments}) {
  return ({from, to}) => {
    const part = {from: from - startMs / 1000, to: to - startMs / 1000};
    return {title: `${Math.max(part.from, 0).toFixed(3)} s`, view: () => moments ? {part: encodePart(part), part_axis: ''} : {}};
  };
}

/**
 * The share of a sample that falls into a part. One without moments is spread evenly.
 * @param {import('./profile.js').Moments} moments
 * @param {number} sample
 * @param {TimeSpan} part
 */
function shareInPart({first, start, length, weight, seconds}, sample, {from, to}) {
  let [inside, all] = [0, 0];
  for (let moment = first[sample]; moment < first[sample + 1]; moment++) {
    all += weight[moment];
    const [begins, lasts] = [start[moment], length[moment]];
    if (lasts > 0) inside += (weight[moment] * Math.max(0, Math.min(begins + lasts, to) - Math.max(begins, from))) / lasts;
    else if (begins >= from && (begins < to || to === seconds)) inside += weight[moment];
  }
  return all > 0 ? inside / all : (to - from) / seconds;
}

/**
 * @param {Profile} profile
 * @param {string} text A part, as the view has it.
 * @returns {Profile}
 */
export function cutProfile(profile, text) {
  const {moments, samples, types} = profile;
  const part = parsePart(text, moments?.seconds);
  if (!part || !moments) return profile;
  const shares = samples.stack.map((_, sample) => shareInPart(moments, sample, part));
  const values = samples.values.map((column, type) =>
    types[type].level ? column : column.map((value, sample) => Math.round(value * shares[sample])));
  const recordedSeconds = profile.recordedSeconds.map((seconds) => Math.min(seconds, part.to - part.from));
  return {...profile, samples: {...samples, values}, recordedSeconds, moments: undefined};
}
