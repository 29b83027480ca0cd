// What each thread did when, from a recording's moments. Times are seconds from its start.
import {STATES, isIdle, shownState} from '../common/states.js';

/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */

/**
 * A wait that was timed is drawn where it was. A tick of the CPU timer, or a short wait that stands
 * for others like it, is an estimate: it is spread over the time that it stands for, and gets only
 * the room that timed waits leave.
 * @typedef {object} Stint
 * @property {number} from
 * @property {number} to
 * @property {number} density The share of that time which it fills.
 * @property {boolean} isTimed
 * @property {number} state An index into STATES.
 * @property {number} sample
 */

/**
 * @typedef {object} Lane
 * @property {Map<string, string>} labels Of its longest sample.
 * @property {number[]} samples
 * @property {number} busySeconds
 * @property {number} causedSeconds For which others waited for it.
 * @property {Stint[]} [stints] Made when the lane first comes into sight.
 */

const TIMED_UP_TO_DENSITY = 1.1;
const LONG_WAIT_SECONDS = 0.02;  // From this length on, each wait is recorded.
const ADJOINING_SECONDS = 2.5e-6;
const IDLE_LANE_SHARE = 0.002;
const BUSY_STEPS = 10;  // Lanes that are about as busy are in the order of their names.

/**
 * A thread that holds a lock while it sleeps looks idle, so the waits that it causes count too.
 * @param {Lane[]} lanes
 * @param {number} duration
 */
function sortLanes(lanes, duration) {
  const {compare} = new Intl.Collator('en', {numeric: true});
  const steps = (/** @type {number} */ seconds) => Math.ceil(BUSY_STEPS * (seconds / duration - IDLE_LANE_SHARE));
  return lanes.map((lane) => ({
    lane, rank: Math.max(Math.min(steps(lane.busySeconds), BUSY_STEPS), steps(lane.causedSeconds)),
    name: ['process', 'pid', 'thread', 'tid'].map((key) => lane.labels.get(key)).join(' '),
  })).sort((a, b) => b.rank - a.rank || compare(a.name, b.name)).map(({lane}) => lane);
}

export class Lanes {
  /** @type {Lane[]} Culprits of much waiting first, and then the busiest. */ all;
  /** @type {Set<string>} */ states = new Set();
  #seconds;
  #stateOfSample;

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    const {types, labelSets, samples, durationNs} = profile;
    const [cpu, offcpu, culprit] = ['cpu', 'offcpu', 'culprit'].map((name) =>
      samples.values[types.findIndex((type) => type.name === name)] ?? []);
    this.#seconds = samples.stack.map((_, sample) => ((cpu[sample] ?? 0) + (offcpu[sample] ?? 0)) / 1e9);
    this.#stateOfSample = new Uint8Array(samples.stack.length);
    const keys = labelSets.map((labels) => JSON.stringify([labels.get('tid') ?? labels.get('thread'),
      ...['pid', 'node', 'peer'].map((key) => labels.get(key))]));
    /** @type {Map<string, Lane & {longest: number}>} */
    const lanes = new Map();
    this.#seconds.forEach((seconds, sample) => {
      if (seconds === 0) return;
      const [key, labels] = [keys[samples.labels[sample]], labelSets[samples.labels[sample]]];
      const state = shownState(labels.get('state') ?? (cpu[sample] ? 'running' : 'other'), isIdle(labels));
      this.states.add(state);
      this.#stateOfSample[sample] = STATES.findIndex(({name}) => name === state);
      const lane = lanes.get(key) ?? {labels, samples: [], busySeconds: 0, causedSeconds: 0, longest: 0};
      lanes.set(key, lane);
      lane.samples.push(sample);
      if (state !== 'idle') lane.busySeconds += seconds;
      if (seconds > lane.longest) Object.assign(lane, {labels, longest: seconds});
    });
    culprit.forEach((ns, sample) => {
      // A parked thread is most often one of a pool, and whoever hands it a task is no culprit.
      const lane = ns > 0 && labelSets[samples.labels[sample]].get('waiter_state') !== 'idle' && lanes.get(keys[samples.labels[sample]]);
      if (lane) lane.causedSeconds += ns / 1e9;
    });
    this.all = sortLanes([...lanes.values()], durationNs / 1e9);
  }

  /** @param {Lane} lane */
  stintsOf(lane) {
    return lane.stints ??= lane.samples.flatMap((sample) => this.#stintsOfSample(sample));
  }

  /**
   * A wait can come in adjoining pieces, which are joined here.
   * @param {number} sample
   */
  #stintsOfSample(sample) {
    if (!this.profile.moments) return [];
    const {first, start, length, weight} = this.profile.moments;
    const scale = this.#seconds[sample] / weight.subarray(first[sample], first[sample + 1]).reduce((sum, each) => sum + each, 0);
    const state = this.#stateOfSample[sample];
    /** @type {Stint[][]} */
    const [timed, estimated] = [[], []];
    for (let moment = first[sample]; moment < first[sample + 1]; moment++) {
      const [from, lasts, seconds] = [start[moment], length[moment], weight[moment] * scale];
      const standsForMore = seconds > TIMED_UP_TO_DENSITY * lasts;
      if (standsForMore) {
        const margin = (seconds - lasts) / 2;
        estimated.push({from: from - margin, to: from + lasts + margin, density: 1, isTimed: false, state, sample});
        if (lasts < LONG_WAIT_SECONDS) continue;
      }
      const [last, density] = [timed.at(-1), Math.min(seconds / lasts, 1)];
      if (last && Math.abs(from - last.to) <= ADJOINING_SECONDS && Math.abs(density - last.density) < 0.1) {
        last.to = from + lasts;
      } else {
        timed.push({from, to: from + lasts, density, isTimed: true, state, sample});
      }
    }
    return timed.concat(estimated);
  }

  /**
   * The share of each of some equal columns that each state fills: `STATES.length` numbers a column.
   * @param {Lane} lane
   * @param {TimeSpan} axis
   * @param {number} columns
   */
  sharesOf(lane, axis, columns) {
    const [timed, estimated] = [0, 1].map(() => new Float32Array(columns * STATES.length));
    const scale = columns / (axis.to - axis.from);
    for (const {from, to, density, isTimed, state} of this.stintsOf(lane)) {
      const [left, right] = [Math.max((from - axis.from) * scale, 0), Math.min((to - axis.from) * scale, columns)];
      for (let column = Math.floor(left); column < right; column++) {
        (isTimed ? timed : estimated)[column * STATES.length + state] +=
            density * (Math.min(right, column + 1) - Math.max(left, column));
      }
    }
    for (let first = 0; first < timed.length; first += STATES.length) {
      let [room, wanted] = [1, 0];
      for (let each = first; each < first + STATES.length; each++) {
        room -= timed[each];
        wanted += estimated[each];
      }
      const granted = wanted > 0 ? Math.min(Math.max(room, 0) / wanted, 1) : 0;
      for (let each = first; each < first + STATES.length; each++) timed[each] += granted * estimated[each];
    }
    return timed;
  }

  /**
   * What fills most of a span of a lane.
   * @param {Lane} lane
   * @param {TimeSpan} span
   * @param {(stint: Stint) => boolean} counts
   */
  longestIn(lane, {from, to}, counts = () => true) {
    const filled = (/** @type {Stint} */ stint) => stint.density * (Math.min(stint.to, to) - Math.max(stint.from, from));
    const inside = this.stintsOf(lane).filter((stint) => filled(stint) > 0);
    const room = inside.reduce((left, stint) => left - (stint.isTimed ? filled(stint) : 0), to - from);
    const size = (/** @type {Stint} */ stint) => stint.isTimed ? filled(stint) : Math.min(filled(stint), room);
    return inside.filter(counts).reduce((/** @type {Stint | null} */ best, stint) =>
      !best || size(stint) > size(best) ? stint : best, null);
  }
}
