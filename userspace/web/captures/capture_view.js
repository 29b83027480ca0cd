// Starts captures, and lists them with their progress.
import {AgentError, callAgent} from '../app/api.js';
import {button, clipped, element, fill, form, setOptions} from '../common/dom.js';
import {formatSpan} from '../app/time_range.js';
import {WHOLE_GRAPH, navigate} from '../page/view.js';

/**
 * @typedef {object} Capture
 * @property {string} id
 * @property {'running' | 'done' | 'failed'} status
 * @property {string} selector
 * @property {string} duration Like "10s".
 * @property {number} frequency
 * @property {string[]} events
 * @property {string} started
 * @property {string} [error]
 * @property {string} [warning]
 * @property {Record<string, string>} [missing_reasons] By peer.
 * @property {string} [part_of] The node on which the whole capture was started.
 */

const CAPTURE_POLL_MS = 500;
const DOUBLE_CLICK_MS = 700;

/** @param {Capture} capture */
export function describeCapture({started, duration, frequency, events, part_of: owner}) {
  const from = Date.parse(started) / 1000;
  return [formatSpan({from, to: from + parseFloat(duration)}), `${frequency} Hz`, events.join(', '),
    ...(owner ? [`this node's part of a capture on ${owner}`] : [])].join(' · ');
}

/**
 * @param {string[]} peers
 * @param {Capture | null} capture It may know why.
 */
export function explainMissingPeers(peers, capture) {
  const reasons = new Map(Object.entries(capture?.missing_reasons ?? {}));
  const silent = peers.filter((peer) => !reasons.has(peer));
  return [...peers.filter((peer) => reasons.has(peer)).map((peer) => `${peer} is missing: ${reasons.get(peer)}.`),
    ...(silent.length > 0 ? [`Missing: ${silent.join(', ')}. The agent's log says why.`] : [])].join(' ');
}

/** @param {Capture[]} parts */
function describeParts(parts) {
  if (parts.length === 0) return '';
  const owners = [...new Set(parts.map((part) => part.part_of))].join(', ');
  return parts.length === 1 ? `This node takes part in a capture that was started on ${owners}. Open or delete it there.` :
      `This node takes part in ${parts.length} captures that were started on ${owners}. Open or delete them there.`;
}

/**
 * @param {string} id
 * @param {string[][]} options
 * @param {string} chosen
 */
function captureChoice(id, options, chosen) {
  const select = element('select', {id});
  setOptions(select, options, chosen);
  return select;
}

export class CaptureView {
  #duration = captureChoice('capture-duration',
      [['2s', '2 s'], ['10s', '10 s'], ['30s', '30 s'], ['1m', '1 min'], ['5m', '5 min']], '10s');
  #frequency = captureChoice('capture-frequency', ['99', '499', '999'].map((hz) => [hz, `${hz} Hz`]), '499');
  #events = captureChoice('capture-events',
      [['cpu', 'CPU'], ['cpu,offcpu', 'CPU and waits'], ['cpu,offcpu,alloc', 'CPU, waits and allocations']], 'cpu,offcpu');
  #start = element('button', {id: 'start-capture', className: 'primary'}, 'Start capture');
  #scope = element('p', 'muted');
  #error = element('p', {id: 'capture-error', className: 'more', role: 'alert'});
  #list = element('ul', {id: 'captures'});
  #note = element('p', {className: 'message', role: 'status'});
  root = element('div', 'sheet',
      element('div', 'card new-capture', element('h3', '', 'Record in high resolution, starting now'), this.#scope,
          form(() => this.#startCapture(), element('label', 'muted', 'For ', this.#duration),
              element('label', 'muted', 'at ', this.#frequency), element('label', 'muted', 'with ', this.#events),
              this.#start),
          this.#error),
      this.#list, this.#note);

  #selector = '';
  #timer = 0;
  #generation = 0;
  #locked = false;
  /** @type {Map<string, HTMLElement>} By all that they show, so that polling leaves a button under a finger. */
  #rows = new Map();
  #now;

  /** @param {() => number} now The agent's time. */
  constructor(now) {
    this.#now = now;
    // A system can be set to double clicks that are slower than the buttons' rest.
    this.root.addEventListener('click', (event) => {
      if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
      event.preventDefault();
      event.stopPropagation();
    }, {capture: true});
  }

  /** @param {string} selector */
  show(selector) {
    this.#selector = selector;
    fill(this.#scope, selector ? `Of ${selector}` : 'Of everything. Choose a target to record less.');
    fill(this.#error);
    this.#poll();
  }

  #startCapture() {
    const request = {selector: this.#selector, duration: this.#duration.value,
      frequency: Number(this.#frequency.value), events: this.#events.value};
    this.#change(() => callAgent('captures', {},
        {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(request)}));
  }

  /**
   * Does something to the captures, and then shows them anew. The buttons stay off a little longer, since the
   * second click of a double click would start another capture, or delete the one that has moved up.
   * @param {() => Promise<unknown>} action
   */
  async #change(action) {
    this.#lock(true);
    fill(this.#error);
    await action().catch((error) => fill(this.#error, error.message));
    await this.#poll();
    setTimeout(() => this.#lock(false), DOUBLE_CLICK_MS);
  }

  /** @param {boolean} locked */
  #lock(locked) {
    this.#locked = this.#start.disabled = locked;
    for (const each of this.#list.querySelectorAll('button')) each.disabled = locked && each.matches('.remove');
  }

  async #poll() {
    const generation = ++this.#generation;
    clearTimeout(this.#timer);
    let again;
    try {
      /** @type {{captures: Capture[], parts?: Capture[]}} */
      const {captures, parts = []} = await (await callAgent('captures')).json();
      if (generation !== this.#generation) return;
      this.#showList(captures.reverse());
      fill(this.#note, captures.length > 0 ? '' : 'No captures yet. The agent keeps each for an hour. ',
          describeParts(parts));
      again = [...captures, ...parts].some(({status}) => status === 'running');
    } catch (error) {
      if (generation !== this.#generation) return;
      fill(this.#note, `The captures cannot be listed. ${error instanceof Error ? error.message : ''}`);
      again = error instanceof AgentError && error.isPassing;
    }
    if (again && this.root.isConnected) this.#timer = setTimeout(() => this.#poll(), CAPTURE_POLL_MS);
  }

  /** @param {Capture[]} captures */
  #showList(captures) {
    const rows = new Map(captures.map((capture) => {
      const key = JSON.stringify(capture);
      const row = this.#rows.get(key) ?? this.#row(capture);
      const progress = row.querySelector('progress');
      if (progress) progress.value = this.#now() - Date.parse(capture.started) / 1000;
      return [key, row];
    }));
    if (String([...rows.keys()]) !== String([...this.#rows.keys()])) fill(this.#list, ...rows.values());
    this.#rows = rows;
  }

  /** @param {Capture} capture */
  #row(capture) {
    const {id, status, selector, duration, error, warning, missing_reasons: missing = {}} = capture;
    const problem = [error, warning, explainMissingPeers(Object.keys(missing), capture)].filter(Boolean).join(' · ');
    const open = () => navigate({...WHOLE_GRAPH, view: 'flame', capture: id, type: ''});
    const remove = () => this.#change(() => callAgent(`captures/${encodeURIComponent(id)}`, {}, {method: 'DELETE'}));
    return element('li', `card capture ${status}`,
        element('span', 'name lines', clipped('', selector || 'Everything'), clipped('muted', describeCapture(capture)),
            element('span', 'more', problem)),
        status === 'running' ? element('progress', {max: parseFloat(duration), ariaLabel: 'Progress'}) :
            status === 'done' ? button('open', open, 'Open') : element('span', 'badge', 'Failed'),
        button({className: 'plain muted remove', disabled: this.#locked}, remove,
            status === 'running' ? 'Cancel' : 'Delete'));
  }
}
