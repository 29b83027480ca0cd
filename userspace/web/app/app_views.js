// Fetches what each of the agent's views needs.
import {AgentError, Question} from './api.js';
import {CaptureView} from '../captures/capture_view.js';
import {ChangeList, compareProfile} from '../diff/diff_view.js';
import {element} from '../common/dom.js';
import {FindingsView} from '../findings/findings_view.js';
import {FlamePanel} from '../flame/flame_panel.js';
import {unpackProfile} from '../common/profile.js';
import {momentsInRecording, parsePart, partParameters} from '../common/recording_part.js';
import {ProfileFilter} from '../common/reshape.js';
import {AGENT_TYPES, explainMissingType, hasWaits, typeOfView} from '../common/sample_types.js';
import {compileName} from '../flame/search.js';
import {joinSelectors} from '../common/selector.js';
import {NOT_IDLE} from '../common/states.js';
import {ThreadView, includesWaits} from '../threads/thread_view.js';
import {threadsOfProfile, threadsOfResponse} from '../threads/threads.js';
import {formatTime, rangeOnAxis, spanAround, spanParameters} from './time_range.js';
import {currentView} from '../page/view.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('../page/view.js').View} View */

/**
 * A view whose data has come. Nothing on the page changes until `draw` is called.
 * @typedef {object} Loaded
 * @property {{root: HTMLElement, focus?: () => void}} panel
 * @property {() => void} draw
 * @property {() => View} [drawn] The view as it was drawn, if that can be downloaded.
 */

/** What the flame graph left in the view means nothing to the other tabs. */
const NO_GRAPH = {by: '', idle: '', site: '', function: '', reversed: '', search: '', mark: '', zoom: '', table: ''};

/**
 * Where a route is, and which samples to ask it for: the history's, or a capture's. A wait's
 * culprits can be outside the target.
 * @param {string} route
 * @param {View} view
 * @param {TimeSpan} range
 * @returns {[string, Record<string, string>]}
 */
export function requestFor(route, {capture, selector, filter, cause, part}, range) {
  return capture ? [`captures/${encodeURIComponent(capture)}/${route}`,
    {...partParameters(parsePart(part)), selector: joinSelectors(cause, filter)}] :
      [route, {...spanParameters(range), selector: joinSelectors(cause || selector, filter)}];
}

/**
 * @param {View} view
 * @param {{before: TimeSpan, after: TimeSpan}} spans
 */
export function diffParameters(view, {before, after}) {
  const {from, to} = spanParameters(before);
  const narrow = (/** @type {string} */ selector) => joinSelectors(selector, view.idle && hasWaits(view.type) ? NOT_IDLE : '');
  return {before_from: from, before_to: to, before_selector: view.before_selector && narrow(view.before_selector),
    ...spanParameters(after), selector: narrow(view.selector), type: view.type, per_second: 'true'};
}

/**
 * Why the agent has nothing to compare, with its times in the reader's zone like all others.
 * @param {string} sentence
 */
function explainNoComparison(sentence) {
  const local = sentence.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => formatTime(Date.parse(time) / 1000));
  return [element('h2', '', 'Nothing to compare'), element('p', '', local.replace(/\.?$/, '.'))];
}

export class AgentViews {
  flame = new FlamePanel();
  #threadView = new ThreadView();
  #findings = new FindingsView();
  #changes = new ChangeList();
  #captures;
  #filter = new ProfileFilter();

  questions = {
    flame: new Question(unpackProfile),
    threads: new Question(threadsOfResponse),
    /** @type {Question<import('../findings/findings_view.js').Report>} */
    findings: new Question(),
    compare: new Question(({diff, profile}) => ({diff, profile: compareProfile(unpackProfile(profile), diff)})),
  };

  /** @param {() => number} now */
  constructor(now) {
    this.#captures = new CaptureView(now);
  }

  /**
   * @param {string} tab
   * @param {View} view
   * @param {TimeSpan} range
   * @param {TimeSpan} axis The timeline's.
   * @returns {Promise<Loaded>}
   */
  async load(tab, view, range, axis) {
    if (tab === 'captures') return {panel: this.#captures, draw: () => this.#captures.show(view.selector)};
    if (tab === 'threads') {
      const threads = await this.#loadThreads(view, range);
      return {panel: this.#threadView, draw: () => this.#threadView.show(threads, view),
        drawn: () => ({...view, ...NO_GRAPH, type: includesWaits(threads) ? 'wall' : 'cpu'})};
    }
    if (tab === 'findings') {
      const report = await this.questions.findings.ask(...requestFor('report', view, range));
      const type = report.findings[0]?.type ?? report.hotspots[0]?.type ?? 'cpu';
      /** @type {import('../findings/findings_view.js').MomentFinder} */
      const findMoment = view.capture ? momentsInRecording(await this.loadCapture(view.capture)) :
          (span) => ({title: formatTime(span.from), view: () => rangeOnAxis(currentView(), spanAround(span, axis), axis)});
      return {panel: this.#findings, draw: () => this.#findings.show(report, findMoment),
        drawn: () => ({...view, ...NO_GRAPH, view: tab, type})};
    }
    const profile = await this.#loadProfile(view, range);
    return {panel: this.flame, draw: () => this.flame.show(profile, view, {offered: AGENT_TYPES}),
      drawn: () => ({...view, type: this.flame.typeName,
        site: (view.site && profile.sites.find(compileName(view.site))) || view.site})};
  }

  /**
   * @param {View} view
   * @param {{before: TimeSpan, after: TimeSpan}} spans
   * @param {string[]} recordedTypes
   * @returns {Promise<Loaded>}
   */
  async loadComparison(view, spans, recordedTypes) {
    const instead = (/** @type {HTMLElement[]} */ message) =>
      ({panel: this.flame, draw: () => this.flame.showInstead(message, view, AGENT_TYPES)});
    const type = typeOfView(view);
    if (type && !recordedTypes.includes(type)) return instead([element('p', '', explainMissingType(type))]);
    try {
      const {diff, profile} = await this.questions.compare.ask('diff', {...diffParameters(view, spans), format: 'web'});
      // A comparison has no labels, so a grouping that another tab left would add an empty root.
      const drawn = {...view, by: '', type: diff.type};
      return {panel: this.flame, drawn: () => drawn, draw: () => {
        this.#changes.show(diff, view);
        this.flame.show(profile, drawn, {offered: AGENT_TYPES, side: this.#changes.root});
      }};
    } catch (error) {
      if (!(error instanceof AgentError && [400, 404].includes(error.status))) throw error;
      return instead(explainNoComparison(error.message));
    }
  }

  /**
   * All of it. The page cuts and filters it by itself.
   * @param {string} id
   */
  loadCapture(id) {
    return this.questions.flame.ask(`captures/${encodeURIComponent(id)}/profile`, {format: 'web'});
  }

  /**
   * The history is filtered by the agent, since a narrower question gets more detail.
   * @param {View} view
   * @param {TimeSpan} range
   */
  async #loadProfile(view, range) {
    if (view.capture) return this.#filter.apply(await this.loadCapture(view.capture), view);
    const [path, parameters] = requestFor('profile', view, range);
    return this.questions.flame.ask(path, {...parameters, format: 'web'});
  }

  /**
   * @param {View} view
   * @param {TimeSpan} range
   */
  async #loadThreads(view, range) {
    if (!view.capture) return this.questions.threads.ask(...requestFor('threads', view, range));
    return threadsOfProfile(await this.#loadProfile(view, range));
  }
}
