// The types of samples, as the page names them.
import {SCHEMA} from './schema.js';

const KNOWN_TYPES = new Map(SCHEMA.types.map((type) => [type.name, type]));

/** Those that an agent can be asked to record. */
export const AGENT_TYPES = SCHEMA.types.filter(({events}) => events).map(({name}) => name);

export const NO_SAMPLES = 'There are no samples. The selector matched nothing that was recorded.';

/** @param {string} type */
export function titleOfType(type) {
  return KNOWN_TYPES.get(type)?.title ?? type;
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
