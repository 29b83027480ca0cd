// What the mailed page and the agent's UI have around their views: tabs, shortcuts and help.
import {button, element, fill, find, openDialog} from '../common/dom.js';
import {switchTheme} from './theme.js';
import {WHOLE_GRAPH, navigate} from './view.js';

/**
 * @typedef {object} Shortcut
 * @property {string} key
 * @property {string} help
 * @property {() => void} [run] Absent where the focused element handles the key.
 * @property {HTMLElement} [within] It works only while this is on the page.
 */

export class Tabs {
  root = element('nav', {id: 'tabs', ariaLabel: 'Views'});
  /** @type {Shortcut[]} */ shortcuts;

  /** @param {Record<string, string>} titles By the name of the view. */
  constructor(titles) {
    this.shortcuts = Object.entries(titles).map(([view, title], index) => {
      const run = () => navigate({...WHOLE_GRAPH, view, ...(view === 'compare' || view === 'captures' ? {capture: ''} : {})});
      this.root.append(button({id: `tab-${view}`, value: view}, run, title));
      return {key: String(index + 1), help: title, run};
    });
  }

  /**
   * Marks a view's tab, or the fallback's if there is no such view, and returns which.
   * @param {string} view
   * @param {string} fallback
   */
  choose(view, fallback) {
    const tabs = [...this.root.querySelectorAll('button')];
    const chosen = tabs.some((tab) => tab.value === view) ? view : fallback;
    for (const tab of tabs) tab.ariaCurrent = tab.value === chosen ? 'page' : null;
    return chosen;
  }
}

/** The part of the page that shows one view, or a message in its place. */
export class Stage {
  root = element('div', {id: 'stage'});

  /**
   * @param {{root: HTMLElement, focus?: () => void}} panel
   * @param {() => void} draw
   */
  present(panel, draw = () => {}) {
    const isNew = panel.root !== this.root.firstChild;
    const replaces = isNew && this.root.firstElementChild?.matches('.panel, .sheet');
    if (isNew) fill(this.root, panel.root);
    draw();
    if (replaces) document.getElementById('tabs')?.scrollIntoView();  // On a phone, the page is taller than the screen.
    if (isNew && document.activeElement?.matches('body, #tabs *')) panel.focus?.();
  }

  /**
   * @param {string} title
   * @param {string} detail
   * @param {HTMLElement[]} actions
   */
  tell(title, detail, ...actions) {
    fill(this.root, element('div', {id: 'message', className: 'message', role: 'status'},
        element('h2', '', title), element('p', '', detail), ...actions));
  }
}

/** The browser's own search sees neither into a canvas nor rows out of sight. */
function focusSearch() {
  const field = document.querySelector('#stage input[type=search]');
  if (!(field instanceof HTMLInputElement)) return false;
  field.focus();
  field.select();
  return true;
}

/** @param {Shortcut[]} shortcuts */
function showHelp(shortcuts) {
  openDialog('Keyboard', element('dl', {id: 'help'}, ...shortcuts.map(({key, help}) => element('div', '',
      element('dt', '', element('kbd', '', key === 'Escape' ? 'Esc' : key)), element('dd', '', help)))));
}

/**
 * Adds the keys, and the header's buttons for the theme and for help.
 * @param {Shortcut[]} own
 */
export function addShortcuts(own) {
  /** @type {Shortcut[]} */
  const shortcuts = [...own,
    {key: '← ↑ ↓ →', help: 'Move in a graph or a list'},
    {key: 'Enter', help: 'Zoom into a box, or choose a row'},
    {key: '/', help: 'Search', run: focusSearch},
    {key: 'd', help: 'Light or dark', run: switchTheme},
    {key: '?', help: 'This help', run: () => showHelp(shortcuts)},
  ];
  const icon = (/** @type {string} */ id, /** @type {string} */ title) =>
    ({id, title, ariaLabel: title, className: 'plain icon'});
  find('header', HTMLElement).append(button(icon('theme', 'Switch between light and dark'), switchTheme, '◐'),
      button(icon('keys', 'Keyboard shortcuts'), () => showHelp(shortcuts), '?'));

  document.addEventListener('keydown', (event) => {
    const {key, target, ctrlKey, metaKey, altKey} = event;
    if (event.defaultPrevented || document.querySelector('dialog')) return;
    if ((ctrlKey || metaKey) && key === 'f' && focusSearch()) event.preventDefault();
    if (ctrlKey || metaKey || altKey || (target instanceof Element && target.matches('input, select'))) return;
    const run = shortcuts.find((each) => each.key === key && (each.within?.isConnected ?? true))?.run;
    if (!run) return;
    event.preventDefault();
    run();
  });
}
