// Fetches what each of the agent's views needs.
import {Question} from './api.js';
import {CaptureView} from './capture_view.js';
import {ChangeList, compareProfile} from './diff_view.js';
import {FindingsView} from './findings_view.js';
import {FlamePanel} from './flame_panel.js';
import {unpackProfile} from './profile.js';
import {ProfileFilter} from './reshape.js';
import {joinSelectors} from './selector.js';
import {ThreadView, threadsOfProfile} from './thread_view.js';
import {spanParameters} from './time_range.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('./view.js').View} View */
/** @typedef {import('./query_bar.js').Download} Download */

/**
 * A view whose data has come. Nothing on the page changes until `draw` is called.
 * @typedef {{panel: {root: HTMLElement, focus?: () => void}, draw: () => void}} Loaded
 */

const AGENT_TYPES = ['cpu', 'offcpu', 'wall', 'alloc_space'];
const PROFILE_DOWNLOADS = [
  ['html', 'Page to mail or attach', 'profile.html'], ['pprof', 'pprof', 'profile.pb.gz'],
  ['speedscope', 'speedscope', 'profile.speedscope.json'], ['folded', 'Folded stacks', 'profile.folded'],
];
const REPORT_DOWNLOADS = [['text', 'Findings as text', 'report.txt'], ['json', 'Findings as JSON', 'report.json']];
const DIFF_DOWNLOADS = [
  ['html', 'Page to mail or attach', 'diff.html'], ['text', 'Text', 'diff.txt'], ['json', 'JSON', 'diff.json'],
];

/** @param {{from: string | null, to: string | null}} answer */
export function coveredSeconds({from, to}) {
  return (Date.parse(to ?? '') - Date.parse(from ?? '')) / 1000 || 0;
}

/**
 * Where a route is, and which samples to ask it for: the history's, or a capture's.
 * @param {string} route
 * @param {View} view
 * @param {TimeSpan} range
 * @returns {[string, Record<string, string>]}
 */
function requestFor(route, {capture, selector, filter}, range) {
  return capture ? [`captures/${encodeURIComponent(capture)}/${route}`, {selector: filter}] :
      [route, {...spanParameters(range), selector: joinSelectors(selector, filter)}];
}

/**
 * @param {View} view
 * @param {{before: TimeSpan, after: TimeSpan}} spans
 */
function diffParameters(view, {before, after}) {
  const {from, to} = spanParameters(before);
  return {before_from: from, before_to: to, before_selector: view.before_selector, ...spanParameters(after),
    selector: view.selector, type: view.type, per_second: 'true'};
}

/**
 * @param {View} view
 * @param {TimeSpan} range
 * @param {{before: TimeSpan, after: TimeSpan} | null} compared
 * @returns {Download[]}
 */
export function downloadsOfView(view, range, compared) {
  const [path, parameters] = compared ? ['diff', diffParameters(view, compared)] : requestFor('profile', view, range);
  const downloads = (compared ? DIFF_DOWNLOADS : PROFILE_DOWNLOADS).map(([format, title, file]) => ({
    title, file, path, parameters: {...parameters, type: view.type, by: format === 'folded' ? view.by : '', format},
  }));
  const [reportPath, scope] = requestFor('report', view, range);
  const reports = REPORT_DOWNLOADS.map(
      ([format, title, file]) => ({title, file, path: reportPath, parameters: {...scope, format}}));
  return compared ? downloads : [...downloads, ...reports];
}

export class AgentViews {
  flame = new FlamePanel();
  #threadView = new ThreadView();
  #findings = new FindingsView();
  #changes = new ChangeList();
  #captures;
  #filter = new ProfileFilter();
  /** @type {WeakMap<object, import('./thread_view.js').Thread[]>} */
  #threadsOfCapture = new WeakMap();

  questions = {
    flame: new Question(unpackProfile),
    /** @type {Question<{from: string | null, to: string | null, threads: import('./thread_view.js').Thread[]}>} */
    threads: new Question(),
    /** @type {Question<import('./findings_view.js').Report>} */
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
   * @returns {Promise<Loaded>}
   */
  async load(tab, view, range) {
    if (tab === 'captures') return {panel: this.#captures, draw: () => this.#captures.show(view.selector)};
    if (tab === 'threads') return this.#loadThreads(view, range);
    if (tab === 'findings') {
      const report = await this.questions.findings.ask(...requestFor('report', view, range));
      return {panel: this.#findings, draw: () => this.#findings.show(report)};
    }
    const profile = await this.#loadProfile(view, range);
    return {panel: this.flame, draw: () => this.flame.show(profile, view, {offered: AGENT_TYPES})};
  }

  /**
   * @param {View} view
   * @param {{before: TimeSpan, after: TimeSpan}} spans
   * @returns {Promise<Loaded>}
   */
  async loadComparison(view, spans) {
    const {diff, profile} = await this.questions.compare.ask('diff', {...diffParameters(view, spans), format: 'web'});
    return {panel: this.flame, draw: () => {
      this.#changes.show(diff, view);
      // A comparison has no labels, so a grouping that another tab left would add an empty root.
      this.flame.show(profile, {...view, by: ''}, {offered: AGENT_TYPES, side: this.#changes.root});
    }};
  }

  /**
   * The history is filtered by the agent, since a narrower question gets more detail.
   * @param {View} view
   * @param {TimeSpan} range
   */
  async #loadProfile(view, range) {
    const [path, parameters] = requestFor('profile', view, range);
    const profile = await this.questions.flame.ask(path, {...(view.capture ? {} : parameters), format: 'web'});
    return view.capture ? this.#filter.apply(profile, view.filter) : profile;
  }

  /**
   * @param {View} view
   * @param {TimeSpan} range
   * @returns {Promise<Loaded>}
   */
  async #loadThreads(view, range) {
    const panel = this.#threadView;
    if (!view.capture) {
      const answer = await this.questions.threads.ask(...requestFor('threads', view, range));
      return {panel, draw: () => panel.show(answer.threads, coveredSeconds(answer), view)};
    }
    const profile = await this.#loadProfile(view, range);
    const threads = this.#threadsOfCapture.get(profile) ?? threadsOfProfile(profile);
    this.#threadsOfCapture.set(profile, threads);
    return {panel, draw: () => panel.show(threads, profile.durationNs / 1e9, view)};
  }
}
