// From a wait to whoever it waited for. docs/culprits.md describes the labels.
import {withoutLine} from './long_names.js';
import {SCHEMA} from './schema.js';
import {conditionsOf, joinSelectors, selectorOfLabels, selectorOfValues} from './selector.js';
import {isIdle} from './states.js';
import {WHOLE_GRAPH, navigate} from '../page/view.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('../page/view.js').View} View */

/**
 * The waits of one process in one function and state.
 * @typedef {object} Wait
 * @property {string} identity
 * @property {string} site
 * @property {Map<string, string>} labels Of one of them.
 * @property {number} ns
 * @property {Set<string>} threads
 * @property {Map<string, number>} wakers Nanoseconds, by the label `waker`.
 * @property {Map<string, string>} holders Their names by tid, where a sweep has read the lock's owner.
 * @property {number} heldNs The part with such an owner. If that ended, it was not by the lock being freed.
 */

const BLOCKED_STATES = new Set(SCHEMA.states.flatMap(({name, isBlocked}) => isBlocked ? name : []));
const WAIT_IDENTITY = ['pid', 'node', 'peer', 'state', 'lock', 'idle'];
const MAX_NAMED_WAITERS = 50;

/** @param {string} waker Such as "[timer]". */
function isNoThread(waker) {
  return /^\[.*\]$/.test(waker);
}

/**
 * Whether the lock's owner explains more of a wait than the threads that ended it.
 * @param {Wait} wait
 */
function isMostlyHeld({heldNs, wakers}) {
  return heldNs > [...wakers].reduce((sum, [waker, ns]) => sum + (isNoThread(waker) ? 0 : ns), 0);
}

/**
 * The waits among some samples of which it is known what ended them. Idle ones come last.
 * @param {Profile} profile
 * @param {Iterable<number>} chosen
 */
export function waitsAmong({types, labelSets, sites, samples}, chosen) {
  const column = samples.values[types.findIndex(({name}) => name === 'offcpu')] ?? [];
  /** @type {string[]} */
  const keys = [];
  /** @type {Map<string, Wait>} */
  const waits = new Map();
  for (const sample of chosen) {
    if (!(column[sample] > 0)) continue;
    const labels = labelSets[samples.labels[sample]];
    const [waker, holder] = [labels.get('waker'), labels.get('holder_tid')];
    if (!(waker || holder) || !BLOCKED_STATES.has(labels.get('state') ?? '')) continue;
    const site = sites[samples.stack[sample]];
    const key = (keys[samples.labels[sample]] ??= JSON.stringify(WAIT_IDENTITY.map((each) => labels.get(each)))) + site;
    const wait = waits.get(key) ??
        {identity: key, site, labels, ns: 0, heldNs: 0, threads: new Set(), wakers: new Map(), holders: new Map()};
    waits.set(key, wait);
    wait.ns += column[sample];
    wait.threads.add(labels.get('thread') ?? '');
    if (holder) {
      wait.holders.set(holder, labels.get('holder') ?? holder);
      wait.heldNs += column[sample];
    } else if (waker) {
      wait.wakers.set(waker, (wait.wakers.get(waker) ?? 0) + column[sample]);
    }
  }
  return [...waits.values()].sort((a, b) => Number(isIdle(a.labels)) - Number(isIdle(b.labels)) || b.ns - a.ns);
}

/**
 * What ended a wait, most often first. Several threads of a pool have one name.
 * @param {Wait} wait
 */
export function describeWakers(wait) {
  const {wakers, holders} = wait;
  /** @type {Map<string, {name: string, ns: number}>} */
  const pools = new Map();
  for (const [name, ns] of wakers) {
    const pool = name.replace(/\d+/g, '*');
    const known = pools.get(pool);
    pools.set(pool, {name: known ? pool : name, ns: ns + (known?.ns ?? 0)});
  }
  const names = [...pools.values()].sort((a, b) => b.ns - a.ns).map(({name}) => name);
  const list = (/** @type {string[]} */ all) => all.slice(0, 2).join(', ') + (all.length > 2 ? ', …' : '');
  return isMostlyHeld(wait) ? `held by ${list([...holders.values()])}` : `woken by ${list(names)}`;
}

/**
 * The view of a wait's culprits; null if no thread is known to have caused it.
 * @param {Wait} wait
 * @param {boolean} ofItsThreads Leaves out the same wait in the process's other threads.
 * @returns {Partial<View> | null}
 */
export function viewOfCulprits(wait, ofItsThreads) {
  const {site, labels, threads, wakers, holders} = wait;
  const [pid, node, peer, state, lock] = WAIT_IDENTITY.map((key) => labels.get(key));
  if (!pid) return null;  // The history has folded its processes.
  if (isMostlyHeld(wait)) {
    return {cause: joinSelectors(selectorOfLabels({pid, node, peer}), selectorOfValues('tid', [...holders.keys()])), type: 'wall'};
  }
  if ([...wakers.keys()].every(isNoThread)) return null;
  const waiters = ofItsThreads && threads.size <= MAX_NAMED_WAITERS ? selectorOfValues('waiter', [...threads]) : '';
  return {type: '', cause: joinSelectors(
      selectorOfLabels({waiter_pid: pid, waiter_function: withoutLine(site), waiter_state: state, lock, node, peer}), waiters)};
}

/** @param {Partial<View>} view Has the key `cause`. */
export function openCulprits(view) {
  navigate({...WHOLE_GRAPH, view: 'flame', by: 'process,thread,state', idle: '', search: '', reversed: '', table: '', ...view});
}

/**
 * The wait that a selector of culprits is about; null if it selects threads instead.
 * @param {string} cause
 */
export function waitOfCause(cause) {
  const values = new Map(conditionsOf(cause).filter(({operator}) => operator === '=').map(({label, value}) => [label, value]));
  const site = values.get('waiter_function');
  return site === undefined ? null : {site, pid: values.get('waiter_pid'), thread: values.get('waiter')};
}
