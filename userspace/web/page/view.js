// What the page shows. It lives in the URL's fragment, so that a link, a reload and the browser's
// history all restore it. docs/web-ui.md describes the keys.

const DEFAULT_VIEW = {
  view: '', selector: '', filter: '', from: '', to: '', axis_from: '', axis_to: '', recent: '',
  before_from: '', before_to: '', before_selector: '', capture: '', type: '', by: '',
  site: '', function: '', reversed: '', idle: '', table: '', search: '', mark: '', zoom: '', states: '',
  sort: '', threads: '', idle_threads: '', targets: '', cause: '', part: '', part_axis: '', lanes: '',
};
/** @typedef {typeof DEFAULT_VIEW} View */

/** The keys that make sense only for one graph. */
export const WHOLE_GRAPH = {filter: '', cause: '', site: '', mark: '', function: '', zoom: ''};

let shownView = readView();
let viewListener = () => {};
let isTyping = false;

function readView() {
  // A page that was downloaded opens at the view that it was made from.
  const opening = document.querySelector('meta[name=view]')?.getAttribute('content') ?? '';
  const given = new URLSearchParams(location.href.includes('#') ? location.hash.slice(1) : opening);
  const entries = Object.keys(DEFAULT_VIEW).map((key) => [key, given.get(key) ?? '']);
  return /** @type {View} */ (Object.fromEntries(entries));
}

/** @param {Partial<View>} view */
export function encodeView(view) {
  return String(new URLSearchParams(Object.entries(view).filter(([, value]) => value)));
}

export function currentView() {
  return shownView;
}

/**
 * @param {Partial<View>} change
 * @param {boolean} isTyped The keys of one stretch of typing are one step of the history.
 */
export function navigate(change, isTyped = false) {
  // A part is of one recording's time.
  const leavesRecording = (change.capture ?? shownView.capture) !== shownView.capture;
  const view = {...shownView, ...(leavesRecording && {part: '', part_axis: ''}), ...change};
  try {
    if (encodeView(view) !== encodeView(shownView)) {
      history[isTyped && isTyping ? 'replaceState' : 'pushState'](history.state, '', `#${encodeView(view)}`);
      isTyping = isTyped;
    }
  } catch {
    // A mail client's sandbox has no history, and the page works without.
  }
  shownView = view;
  viewListener();
}

/**
 * Makes what is typed in a field part of the view.
 * @param {HTMLInputElement} field
 * @param {'search' | 'threads'} key
 */
export function bindField(field, key) {
  field.addEventListener('input', () => navigate({[key]: field.value}, true));
  field.addEventListener('blur', () => isTyping = false);
}

/** @param {'reversed' | 'idle' | 'table' | 'idle_threads'} key */
export function toggleInView(key) {
  navigate({[key]: shownView[key] ? '' : key === 'idle' ? 'hide' : '1'});
}

/**
 * Calls `listener` now, and whenever the view changes.
 * @param {() => void} listener
 */
export function followView(listener) {
  viewListener = listener;
  const follow = () => {
    shownView = readView();
    isTyping = false;
    listener();
  };
  addEventListener('popstate', follow);
  follow();
}
