// Selectors, as in profile/selector.h. The agent checks those that people type.

/** @typedef {{label: string, operator: string, value: string, text: string}} Condition */

const CONDITION = /([\w.-]+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/gs;
const ESCAPED_LETTERS = new Map(Object.entries(
    {a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v'}));

/** @param {string} quoted */
function unquote(quoted) {
  const text = quoted.slice(1, -1);
  if (quoted[0] === '`') return text;
  return text.replace(/((?:\\x[\da-f]{2}|\\[0-7]{1,3})+)|\\u([\da-f]{4})|\\(.)/gis, (_, bytes, code, letter) => {
    if (letter) return ESCAPED_LETTERS.get(letter) ?? letter;
    if (code) return String.fromCharCode(parseInt(code, 16));
    const digits = /** @type {string} */ (bytes).split('\\').slice(1);
    return new TextDecoder().decode(
        Uint8Array.from(digits, (byte) => /^x/i.test(byte) ? Number(`0${byte}`) : parseInt(byte, 8)));
  });
}

/**
 * @param {string} selector
 * @returns {Condition[]}
 */
export function conditionsOf(selector) {
  return [...selector.matchAll(CONDITION)].map(
      ([text, label, operator, quoted]) => ({label, operator, value: unquote(quoted), text}));
}

/**
 * The selector for what all of these select. A mistake in one is kept, for the agent to explain.
 * @param {string[]} selectors
 */
export function joinSelectors(...selectors) {
  const given = selectors.filter((selector) => selector.trim());
  if (given.length === 1 && given[0].includes('{')) return given[0];
  const parts = given.map((each) => each.replace(/^\s*\{?\s*|[\s,]*\}?\s*$/g, '')).filter(Boolean);
  return parts.length > 0 ? `{${parts.join(',')}}` : '';
}

/**
 * Empty labels are left out, but for `peer`: the first of several agents with one node name lacks it.
 * @param {Record<string, string | number | null | undefined>} labels
 */
export function selectorOfLabels(labels) {
  return joinSelectors(...Object.entries(labels).map(([label, value]) =>
    (label === 'peer' ? value === undefined : (value ?? '') === '') ? '' : `${label}=${JSON.stringify(String(value))}`));
}

/** @param {string} text */
function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * For any of some values of a label.
 * @param {string} label
 * @param {string[]} values
 */
export function selectorOfValues(label, values) {
  if (values.length === 1) return selectorOfLabels({[label]: values[0]});
  return `{${label}=~${JSON.stringify(values.map(escapePattern).join('|'))}}`;
}

/**
 * What is no pattern matches nothing.
 * @param {string} pattern
 */
function compileWholeMatch(pattern) {
  try {
    return new RegExp(`^(?:${pattern})$`, 's');
  } catch {
    return /(?!)/;
  }
}

/**
 * In a thread's name, a star stands for a number.
 * @param {string} name
 */
function compilePoolName(name) {
  return compileWholeMatch(name.split(/\*+/).map(escapePattern).join('[0-9*]+'));
}

/**
 * @param {string} selector
 * @returns {(labels: Map<string, string>) => boolean}
 */
export function compileSelector(selector) {
  const tests = conditionsOf(selector).map(({label, operator, value}) => {
    const pattern = operator.endsWith('~') ? compileWholeMatch(value) :
      label === 'thread' ? compilePoolName(value) : null;
    return (/** @type {Map<string, string>} */ labels) => {
      const text = labels.get(label) ?? '';
      return (pattern ? pattern.test(text) : text === value) !== operator.startsWith('!');
    };
  });
  return (labels) => tests.every((test) => test(labels));
}
