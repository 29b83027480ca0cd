// Calls to the agent that served this page.
import {element, form, openDialog} from '../common/dom.js';
import {recall, remember} from '../common/storage.js';

/** @typedef {Record<string, string>} QueryParameters */

// Relative to the page, so that it works behind a proxy's path prefix, with or without a last slash.
const AGENT_URL = location.origin + location.pathname.replace(/\/?$/, '/');

let agentToken = recall('sessionStorage', 'token');
/** @type {Promise<boolean> | null} */
let tokenQuestion = null;
/** @type {(error: AgentError) => void} */
let lockoutListener = () => {};

export class AgentError extends Error {
  /**
   * @param {number} status 0 if there was no response.
   * @param {string} message
   * @param {boolean} wantsToken
   */
  constructor(status, message, wantsToken = false) {
    super(message);
    this.status = status;
    this.wantsToken = wantsToken;
    this.isPassing = [0, 429, 502, 503, 504].includes(status);  // Worth another try.
  }
}

/**
 * Calls `listener` whenever any request is refused for want of a token, and none is given.
 * @param {(error: AgentError) => void} listener
 */
export function onLockout(listener) {
  lockoutListener = listener;
}

/**
 * All requests that are refused together share one question.
 * @returns {Promise<boolean>} Whether a token was given.
 */
function askForToken() {
  return tokenQuestion ??= new Promise((resolve) => {
    const field = element('input', {id: 'token', type: 'password', required: true, autocomplete: 'off',
      pattern: '\\s*[!-~]+\\s*', title: 'One word of ASCII', ariaLabel: 'Token'});
    const dialog = openDialog('This agent needs its token', form(() => dialog.close('given'),
        agentToken ? element('p', {className: 'more', role: 'alert'}, 'That token was refused.') : '',
        element('p', 'muted', 'It is in the file that the agent\'s --token-file names. This tab keeps it until it is closed.'),
        field, element('button', 'primary', 'Continue')));
    dialog.addEventListener('close', () => {
      if (dialog.returnValue) remember('sessionStorage', 'token', agentToken = field.value.trim());
      tokenQuestion = null;
      resolve(Boolean(dialog.returnValue));
    });
  });
}

/**
 * @param {string} path Below api/v1/.
 * @param {QueryParameters} parameters Empty ones are left out.
 */
function urlOfRoute(path, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `${AGENT_URL}api/v1/${path}${query && '?'}${query}`;
}

/**
 * Gives a successful response, or throws an AgentError.
 * @param {string} path
 * @param {QueryParameters} parameters
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function callAgent(path, parameters = {}, options = {}) {
  const token = agentToken;
  const headers = {'X-Requested-With': 'Everflame', ...(token && {Authorization: `Bearer ${token}`}),
    ...options.headers};
  const response = await fetch(urlOfRoute(path, parameters), {...options, headers}).catch(() => {
    throw new AgentError(0, 'It may be restarting, or the connection to it is lost.');
  });
  if (response.ok) return response;
  // An agent without a token goes by the user who connects, and nothing that is typed here would help.
  const wantsToken = response.status === 401 && response.headers.get('WWW-Authenticate') !== 'Local-User';
  if (wantsToken && (token !== agentToken || await askForToken())) {
    return callAgent(path, parameters, options);
  }
  const body = await response.json().catch(() => null);  // A proxy's errors are not JSON.
  const error = new AgentError(response.status, body?.error ?? `The answer was HTTP ${response.status}.`, wantsToken);
  if (wantsToken) lockoutListener(error);
  throw error;
}

/** By how many seconds the agent's clock is ahead of the browser's. */
export async function measureClockOffset() {
  const response = await fetch(AGENT_URL, {method: 'HEAD', cache: 'no-store'}).catch(() => null);
  const offset = (Date.parse(response?.headers.get('Date') ?? '') - Date.now()) / 1000;
  return Math.abs(offset) > 3 ? offset : 0;  // The header has whole seconds, and took time to come.
}

/**
 * One question at a time. Asking it again gives the same response, and asking another cancels it.
 * @template Result
 */
export class Question {
  /** @type {string[]} */ missingPeers = [];
  #url = '';
  #cancel = new AbortController();
  /** @type {Promise<Result> | null} */ #result = null;
  #decode;

  /** @param {(json: any) => Result} decode */
  constructor(decode = (json) => json) {
    this.#decode = decode;
  }

  /**
   * @param {string} path
   * @param {QueryParameters} parameters
   */
  ask(path, parameters) {
    const url = urlOfRoute(path, parameters);
    if (this.#result && url === this.#url) return this.#result;
    this.forget();
    this.#url = url;
    return this.#result = callAgent(path, parameters, {signal: this.#cancel.signal}).then(async (response) => {
      const json = await response.json();
      this.missingPeers = response.headers.get('X-Everflame-Missing-Peers')?.split(/, ?/) ?? [];
      return this.#decode(json);
    });
  }

  forget() {
    this.#cancel.abort();
    this.#cancel = new AbortController();
    this.#result = null;
    this.missingPeers = [];
  }
}
