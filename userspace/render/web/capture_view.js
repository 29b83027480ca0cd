// Starts captures, and lists them with their progress.
import {AgentError, callAgent} from './api.js';
import {button, clipped, element, fill, form, setOptions} from './dom.js';
import {formatSpan} from './time_range.js';
import {WHOLE_GRAPH, navigate} from './view.js';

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
 * @property {string[]} [missing_peers]
 */

const CAPTURE_POLL_MS = 500;

/** @param {Capture} capture */
export function describeCapture({started, duration, frequency, events}) {
  const from = Date.parse(started) / 1000;
  return `${formatSpan({from, to: from + parseFloat(duration)})} · ${frequency} Hz · ${events.join(', ')}`;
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
  #turn = 0;
  /** @type {Map<string, HTMLElement>} By id and status, so that polling leaves a button under a finger. */
  #rows = new Map();
  #now;

  /** @param {() => number} now The agent's time. */
  constructor(now) {
    this.#now = now;
  }

  /** @param {string} selector */
  show(selector) {
    this.#selector = selector;
    fill(this.#scope, selector ? `Of ${selector}` : 'Of everything. Choose a target to record less.');
    this.#change(async () => {});
  }

  async #startCapture() {
    const request = {selector: this.#selector, duration: this.#duration.value,
      frequency: Number(this.#frequency.value), events: this.#events.value};
    this.#start.disabled = true;
    await this.#change(() => callAgent('captures', {},
        {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(request)}));
    this.#start.disabled = false;
  }

  /**
   * Does something to the captures, and then shows them anew.
   * @param {() => Promise<unknown>} action
   */
  async #change(action) {
    fill(this.#error);
    await action().catch((error) => fill(this.#error, error.message));
    await this.#poll();
  }

  async #poll() {
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    let again;
    try {
      /** @type {{captures: Capture[]}} */
      const {captures} = await (await callAgent('captures')).json();
      if (turn !== this.#turn) return;
      this.#showList(captures.reverse());
      fill(this.#note, captures.length > 0 ? '' : 'No captures yet. The agent keeps each for an hour.');
      again = captures.some(({status}) => status === 'running');
    } catch (error) {
      if (turn !== this.#turn) return;
      fill(this.#note, `The captures cannot be listed. ${error instanceof Error ? error.message : ''}`);
      again = error instanceof AgentError && error.isPassing;
    }
    if (again && this.root.isConnected) this.#timer = setTimeout(() => this.#poll(), CAPTURE_POLL_MS);
  }

  /** @param {Capture[]} captures */
  #showList(captures) {
    const rows = new Map(captures.map((capture) => {
      const key = capture.id + capture.status;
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
    const {id, status, selector, duration, error, warning, missing_peers: missing} = capture;
    const problem = [error, warning, missing && `No answer from ${missing.join(', ')}.`].filter(Boolean).join(' ');
    const open = () => navigate({...WHOLE_GRAPH, view: 'flame', capture: id, type: ''});
    const remove = () => this.#change(() => callAgent(`captures/${encodeURIComponent(id)}`, {}, {method: 'DELETE'}));
    return element('li', `card capture ${status}`,
        element('span', 'name lines', clipped('', selector || 'Everything'), clipped('muted', describeCapture(capture)),
            element('span', 'more', problem)),
        status === 'running' ? element('progress', {max: parseFloat(duration), ariaLabel: 'Progress'}) :
            status === 'done' ? button('open', open, 'Open') : element('span', 'badge', 'Failed'),
        button('plain muted', remove, status === 'running' ? 'Cancel' : 'Delete'));
  }
}
