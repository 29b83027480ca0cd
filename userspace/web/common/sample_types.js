// The types of samples, as the page names them.
import {SCHEMA} from './schema.js';

const KNOWN_TYPES = new Map(SCHEMA.types.map((type) => [type.name, type]));

/** Those that an agent can be asked to record. */
export const AGENT_TYPES = SCHEMA.types.filter(({events}) => events).map(({name}) => name);

/** These have the stacks of others than those who spent the time, which takes a word of explanation. */
const WAITERS_TYPES = new Map([
  ['wakeup', 'Where threads were when they woke another. A box is as wide as the waits that it ended.'],
  ['culprit', 'What threads did while others waited for them. A box is as wide as the time that those others lost.'],
]);

export const NO_SAMPLES = 'There are no samples. The selector matched nothing that was recorded.';

/** @param {string} type */
export function titleOfType(type) {
  return KNOWN_TYPES.get(type)?.title ?? type;
}

/**
 * Empty if its title says enough.
 * @param {string} type
 */
export function explainType(type) {
  return WAITERS_TYPES.get(type) ?? '';
}

/**
 * Whether some of it can be idle time.
 * @param {string} type
 */
export function mayBeIdle(type) {
  return hasWaits(type) || type === 'wakeup';
}

/** @param {string} type */
export function explainMissingType(type) {
  return KNOWN_TYPES.get(type)?.howToGet ?? `${titleOfType(type)} samples were not recorded. Choose another type above.`;
}

/** @param {string} type */
export function hasWaits(type) {
  return Boolean(KNOWN_TYPES.get(type)?.waitType);
}

/**
 * Empty for the profile's default.
 * @param {import('../page/view.js').View} view
 */
export function typeOfView({type}) {
  return SCHEMA.types.find(({alias}) => alias === type)?.name ?? type;
}
