// Light or dark: the system's choice until the reader makes one.
import {recall, remember} from '../common/storage.js';

const systemDark = matchMedia('(prefers-color-scheme: dark)');
/** @type {(() => void)[]} */
const themeListeners = [];

export function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  themeListeners.push(listener);
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  for (const listener of themeListeners) listener();
}

export function switchTheme() {
  setTheme(!isDark());
  remember('localStorage', 'theme', isDark() === systemDark.matches ? '' : isDark() ? 'dark' : 'light');
}

function followSystemTheme() {
  const chosen = recall('localStorage', 'theme');
  setTheme(chosen ? chosen === 'dark' : systemDark.matches);
}

systemDark.addEventListener('change', followSystemTheme);
followSystemTheme();
