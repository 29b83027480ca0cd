// Each thread's time by state, from the agent's list or from a profile.
import {addSeconds, isIdle, shownSeconds, shownState, sumStates} from '../common/states.js';

/** @typedef {import('../common/states.js').StateSeconds} StateSeconds */

/**
 * Numbers are null where threads were pooled.
 * @typedef {object} ThreadIdentity
 * @property {string} thread
 * @property {number | string | null} tid
 * @property {string} process
 * @property {string} service_name
 * @property {number | string | null} pid
 * @property {{node?: string, peer?: string}} labels Two agents can have one node name.
 * @property {number} recorded_seconds By its own agent; 0 if unknown.
 */

/**
 * A row of /api/v1/threads.
 * @typedef {ThreadIdentity & {state_seconds: StateSeconds, idle_state_seconds: StateSeconds}} ThreadRow
 */

/**
 * `names` are all that it had, if `thread` does not stand for nearly all of its time.
 * @typedef {ThreadIdentity & {seconds: StateSeconds, names?: string[]}} Thread
 */

const ONE_NAME_FROM_SHARE = 0.98;

/**
 * A thread that is renamed for each task, as Spark's are, is still one thread.
 * @param {Thread[]} rows
 * @returns {Thread[]}
 */
function joinRenamed(rows) {
  /** @type {Map<string | Thread, Thread[]>} */
  const rowsOfThread = new Map();
  for (const row of rows) {
    const key = row.tid === null ? row : JSON.stringify([row.tid, row.pid, row.labels.node, row.labels.peer]);
    if (!rowsOfThread.has(key)) rowsOfThread.set(key, []);
    rowsOfThread.get(key)?.push(row);
  }
  return [...rowsOfThread.values()].map((parts) => {
    if (parts.length === 1) return parts[0];
    const [longest] = parts.sort((a, b) => sumStates(b.seconds) - sumStates(a.seconds));
    /** @type {StateSeconds} */
    const seconds = {};
    for (const [state, each] of parts.flatMap((part) => Object.entries(part.seconds))) addSeconds(seconds, state, each);
    const names = [...new Set(parts.map(({thread}) => thread))];
    const hasOneName = names.length === 1 || sumStates(longest.seconds) >= ONE_NAME_FROM_SHARE * sumStates(seconds);
    return {...longest, seconds, names: hasOneName ? undefined : names};
  });
}

/** @param {{threads: ThreadRow[]}} response */
export function threadsOfResponse({threads}) {
  return joinRenamed(threads.map((row) => ({...row, seconds: shownSeconds(row.state_seconds, row.idle_state_seconds)})));
}

/** @type {WeakMap<object, Thread[]>} */
const threadsByProfile = new WeakMap();

/**
 * The same profile gives the same object, so that nothing is redrawn.
 * @param {import('../common/profile.js').Profile} profile
 */
export function threadsOfProfile(profile) {
  const threads = threadsByProfile.get(profile) ?? sumThreads(profile);
  threadsByProfile.set(profile, threads);
  return threads;
}

/** @param {import('../common/profile.js').Profile} profile */
function sumThreads({types, labelSets, recordedSeconds, samples}) {
  /** @type {Map<string, Thread>} */
  const threads = new Map();
  const threadOfLabels = labelSets.map((labels, index) => {
    const identity = ['thread', 'tid', 'process', 'service_name', 'pid', 'node', 'peer'].map((key) => labels.get(key));
    const [thread = '', tid = null, process = '', service = '', pid = null, node, peer] = identity;
    if (!thread && !tid) return null;
    const key = JSON.stringify(identity);
    if (!threads.has(key)) {
      threads.set(key, {thread, tid, process, service_name: service, pid, labels: {node, peer},
        recorded_seconds: recordedSeconds[index], seconds: {}});
    }
    return threads.get(key);
  });
  for (const [name, usualState] of [['cpu', 'running'], ['offcpu', 'other']]) {
    const states = labelSets.map((labels) => shownState(labels.get('state') ?? usualState, isIdle(labels)));
    const type = types.findIndex((each) => each.name === name && each.unit === 'nanoseconds');
    samples.values[type]?.forEach((ns, sample) => {
      const labels = samples.labels[sample];
      const thread = threadOfLabels[labels];
      if (thread && ns > 0) addSeconds(thread.seconds, states[labels], ns / 1e9);
    });
  }
  return joinRenamed([...threads.values()].filter((thread) => sumStates(thread.seconds) > 0));
}
