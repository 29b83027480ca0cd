// What profile/schema.cc says of sample types and states. Each page has it from schema_json.cc.
import {embedded} from './dom.js';

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {string} title
 * @property {string} [alias]
 * @property {string} [howToGet] What to say if it was not recorded.
 * @property {string} [events] What records it. Absent if it comes with another type.
 * @property {string} [waitType] The type that holds the part of it that is waiting.
 */

/**
 * @typedef {object} State
 * @property {string} name
 * @property {string} title
 * @property {boolean} isBlocked Something has to wake the thread.
 * @property {boolean} isCausedByStack Otherwise it is chance in which function it struck.
 */

/** @type {{types: SampleType[], states: State[]}} */
export const SCHEMA = embedded('schema');
