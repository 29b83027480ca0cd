// Names in a profile are untrusted. Elements are made here, where a string can only become text.

/** @typedef {Node | string} Child */

export const FOR_FINGERS = matchMedia('(pointer: coarse)').matches;

/**
 * Spells out the characters that steer a terminal or reorder text.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, '0');
    return code.length > 2 ? `\\u${code}` : `\\x${code}`;
  });
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.map((each) => typeof each === 'string' ? printable(each) : each));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string is the class.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  if (typeof properties !== 'string') Object.assign(made, properties);
  else if (properties) made.className = properties;
  fill(made, ...children);
  return made;
}

/**
 * @param {string | Partial<HTMLButtonElement>} properties
 * @param {() => void} onClick
 * @param {Child[]} children
 */
export function button(properties, onClick, ...children) {
  return Object.assign(element('button', properties, ...children), {type: 'button', onclick: onClick});
}

/**
 * A line that is cut to fit, and whole under the pointer.
 * @param {string} className
 * @param {string} text
 */
export function clipped(className, text) {
  return element('span', {className: `clipped ${className}`, title: printable(text)}, text);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each is a value and its title.
 * @param {string} chosen
 */
export function setOptions(select, options, chosen) {
  fill(select, ...options.map(([value, title]) => element('option', {value}, title)));
  select.value = chosen;
}

/**
 * @param {string} id
 * @param {string} placeholder
 */
export function searchField(id, placeholder) {
  return element('input',
      {id, type: 'search', placeholder, ariaLabel: placeholder, spellcheck: false, autocomplete: 'off'});
}

/**
 * @param {() => void} onSubmit
 * @param {Child[]} children
 */
export function form(onSubmit, ...children) {
  const made = element('form', '', ...children);
  made.addEventListener('submit', (event) => {
    event.preventDefault();
    onSubmit();
  });
  return made;
}

/**
 * Opens a modal dialog, which leaves the page when it closes.
 * @param {string} title
 * @param {Child[]} children
 */
export function openDialog(title, ...children) {
  const dialog = element('dialog', {ariaLabel: title}, element('h2', '', title), ...children);
  dialog.append(button({className: 'plain close', ariaLabel: 'Close'}, () => dialog.close(), '×'));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A dialog about the view that is shown, which Back therefore closes.
 * @param {string} title
 * @param {Child[]} children
 */
export function openViewDialog(title, ...children) {
  const dialog = openDialog(title, ...children);
  addEventListener('popstate', () => dialog.close(), {once: true});
  return dialog;
}

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}`);
  return found;
}

/**
 * Reads the JSON that the page has in a script element.
 * @param {string} id
 */
export function embedded(id) {
  return JSON.parse(find(`#${id}`, HTMLScriptElement).text);
}
