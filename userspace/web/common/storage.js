// The browser's storage, which a sandbox or a privacy setting may refuse.

/**
 * @param {'localStorage' | 'sessionStorage'} store
 * @param {string} key
 */
export function recall(store, key) {
  try {
    return window[store].getItem(`everflame.${key}`) ?? '';
  } catch {
    return '';
  }
}

/**
 * @param {'localStorage' | 'sessionStorage'} store
 * @param {string} key
 * @param {string} value
 */
export function remember(store, key, value) {
  try {
    window[store].setItem(`everflame.${key}`, value);
  } catch {
    // It then lasts until the page is left.
  }
}
