// Long names are cut where they say least.
import {clipped, element, printable} from './dom.js';

const KEPT_THREAD_ENDING = 10;

/**
 * A function's name without its Java or Go package.
 * @param {string} name
 */
export function withoutPackage(name) {
  return name.replace(/^(?:[a-z]\w*\.){2,}(?=[A-Z])|^[\w.-]+\/(?:[\w.-]+\/)*(?=\w+\.)/, '');
}

/**
 * A function's own name, without what `--lines` adds to it.
 * @param {string} name
 */
export function withoutLine(name) {
  return name.replace(/ \((?:(?! \().)*:\d+\)$/, '');
}

/**
 * A line whose start is cut before its end is.
 * @param {string} className
 * @param {string} start
 * @param {string} end
 */
function twoParts(className, start, end) {
  return element('span', {className: `clipped parts ${className}`, title: printable(start + end)},
      element('span', '', start), element('span', '', end));
}

/** @param {string} name */
export function functionName(name) {
  const short = withoutPackage(name);
  return twoParts('name function', name.slice(0, name.length - short.length), short);
}

/** @param {string} path */
export function fileName(path) {
  const cut = path.lastIndexOf('/') + 1;
  return twoParts('name function', path.slice(0, cut), path.slice(cut));
}

/**
 * A JVM's is its main class, which the package would push out of sight.
 * @param {string} name
 */
export function serviceName(name) {
  const short = withoutPackage(name);
  return short === name ? clipped('', name) : twoParts('function', name.slice(0, -short.length), short);
}

/**
 * Its end tells a thread from its siblings, as in Flink's "Window -> Sink (3/8)#0".
 * @param {string} name
 */
export function threadName(name) {
  const characters = [...name];
  return twoParts('', characters.slice(0, -KEPT_THREAD_ENDING).join(''), characters.slice(-KEPT_THREAD_ENDING).join(''));
}

/**
 * Where two agents have one node name, their addresses tell them apart.
 * @param {{node?: string, peer?: string}} labels
 */
export function agentName({node, peer}) {
  return [node, peer?.replace(/^\w+:\/\//, '')].filter(Boolean).join(' at ');
}
