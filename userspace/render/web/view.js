// What the page shows. It lives in the URL's fragment, so that a link, a reload and the browser's
// history all restore it. docs/web-ui.md describes the keys.

const DEFAULT_VIEW = {
  view: '', selector: '', filter: '', from: '', to: '', axis_from: '', axis_to: '',
  before_from: '', before_to: '', before_selector: '', capture: '', type: '', by: '',
  function: '', reversed: '', idle: '', table: '', search: '', zoom: '', states: '', sort: '',
  threads: '', idle_threads: '', targets: '',
};
/** @typedef {typeof DEFAULT_VIEW} View */

/** The keys that make sense only for one graph. */
export const WHOLE_GRAPH = {filter: '', function: '', zoom: ''};

let shownView = readView();
let viewListener = () => {};

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(DEFAULT_VIEW).map((key) => [key, given.get(key) ?? '']);
  return /** @type {View} */ (Object.fromEntries(entries));
}

/** @param {View} view */
function fragmentOf(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
}

export function currentView() {
  return shownView;
}

/**
 * @param {Partial<View>} change
 * @param {'pushState' | 'replaceState'} method Typing replaces, so that Back undoes it at once.
 */
export function navigate(change, method = 'pushState') {
  const view = {...shownView, ...change};
  try {
    if (fragmentOf(view) !== fragmentOf(shownView)) history[method](null, '', fragmentOf(view));
  } catch {
    // A mail client's sandbox has no history, and the page works without.
  }
  shownView = view;
  viewListener();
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
  addEventListener('popstate', () => {
    shownView = readView();
    listener();
  });
  listener();
}
