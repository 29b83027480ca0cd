// The types of samples, as the page names them.

const TYPE_TITLES = new Map([
  ['cpu', 'CPU'], ['offcpu', 'Off-CPU'], ['wall', 'Wall'], ['alloc_space', 'Allocations'],
  ['samples', 'Samples'],
]);

export const NO_SAMPLES = 'There are no samples. The selector matched nothing that was recorded.';

/** @param {string} type */
export function titleOfType(type) {
  return TYPE_TITLES.get(type) ?? type;
}

/** @param {string} type */
export function explainMissingType(type) {
  return type === 'alloc_space' ?
      'Allocations were not recorded. For a JVM, take a capture with allocations, or run with -e cpu,offcpu,alloc.' :
      `${titleOfType(type)} samples were not recorded. Choose another type above.`;
}

/** @param {string} type */
export function hasWaits(type) {
  return type === 'offcpu' || type === 'wall';
}

/**
 * Empty for the profile's default.
 * @param {import('./view.js').View} view
 */
export function typeOfView({type}) {
  return type === 'alloc' ? 'alloc_space' : type;
}
