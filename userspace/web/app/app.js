// The agent's web UI. Every change of the view leads to show(), which asks only for what is new.
import {AgentError, Question, measureClockOffset, onLockout} from './api.js';
import {AgentViews} from './app_views.js';
import {describeCapture, explainMissingPeers} from '../captures/capture_view.js';
import {button, clipped, element, fill, find, printable} from '../common/dom.js';
import {LaneView} from '../lanes/lane_view.js';
import {Moment} from './moment.js';
import {BaselineBar, QueryBar} from './query_bar.js';
import {joinSelectors} from '../common/selector.js';
import {Stage, Tabs, addShortcuts} from '../page/shell.js';
import {TargetList} from './target_list.js';
import {NO_SELECTION, comparedSpans, parseSpan, spanParameters} from './time_range.js';
import {Timeline} from '../timeline/timeline.js';
import {readStateSeries} from '../timeline/timeline_chart.js';
import {WHOLE_GRAPH, currentView, followView, navigate} from '../page/view.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('../page/view.js').View} View */

const TIMELINE_STEPS = 240;
const RETRY_MS = 3000;
// Until somebody uses it, the page grows with a history that is shorter than this.
const YOUNG_HISTORY_SECONDS = 60;
const NO_TARGET_LIST = 'The targets cannot be listed.';
const ERROR_TITLES = new Map([
  [0, 'The agent does not answer'], [400, 'The agent cannot answer this question'],
  [401, 'This agent does not answer your user'], [404, 'That is not there'], [409, 'That is not ready'],
  [429, 'The agent is busy'],
]);

class App {
  #tabs = new Tabs({findings: 'Findings', flame: 'Flame graph', threads: 'Threads', compare: 'Compare',
    captures: 'Captures'});
  #queryBar = new QueryBar(() => this.#refresh(), () => this.#moment.agentTime());
  #baseline = new BaselineBar();
  #targets = new TargetList();
  #timeline = new Timeline();
  #lanes = new LaneView();
  #stage = new Stage();
  #views = new AgentViews(() => this.#moment.agentTime());
  #captureBanner = element('p', {id: 'capture-banner', className: 'banner'});
  #peersBanner = element('p', {id: 'missing-peers', className: 'banner warning', role: 'status', hidden: true});

  #questions = {
    /** @type {Question<{recorded_seconds: number, targets: import('./target_list.js').Target[]}>} */
    targets: new Question(),
    /** @type {Question<import('../timeline/timeline_chart.js').TimelineJson>} */
    timeline: new Question(),
    /** @type {Question<import('../captures/capture_view.js').Capture>} */
    capture: new Question(),
  };
  /** @type {WeakMap<object, import('../timeline/timeline_chart.js').StateSeries>} */
  #seriesOfResponse = new WeakMap();
  /** @type {Moment} */ #moment;
  #wasTouched = false;
  /** @type {import('../captures/capture_view.js').Capture | null} */
  #capture = null;
  #generation = 0;
  #retry = 0;

  /** @param {number} clockOffset */
  constructor(clockOffset) {
    this.#moment = new Moment(clockOffset);
    onLockout((error) => this.#showError(error));
    for (const type of ['pointerdown', 'keydown', 'wheel', 'popstate']) {
      addEventListener(type, () => this.#wasTouched = true);
    }
    document.body.classList.add('app');
    find('header', HTMLElement).append(this.#queryBar.root);
    find('main', HTMLElement).append(this.#targets.root, element('div', {id: 'content'}, this.#peersBanner,
        this.#captureBanner, this.#timeline.root, this.#lanes.root, this.#tabs.root, this.#baseline.root,
        this.#stage.root));
    addShortcuts([...this.#tabs.shortcuts,
      {key: 'g', help: 'Go to the targets', run: () => this.#targets.focus()},
      {key: 's', help: 'Edit the selector', run: () => this.#queryBar.focus()},
      {key: 'l', help: 'Go to the timeline or the lanes: ← → move, Shift resizes',
        run: () => currentView().capture ? this.#lanes.focus() : find('#plot', HTMLElement).focus()},
      {key: 'r', help: 'Refresh', run: () => this.#refresh()},
      ...this.#views.flame.shortcuts]);
  }

  #refresh() {
    for (const question of Object.values({...this.#questions, ...this.#views.questions})) question.forget();
    this.#moment.forget();
    this.show();
  }

  async show() {
    const generation = ++this.#generation;
    const isLatest = () => generation === this.#generation;
    const view = currentView();
    this.#moment.follow(view);
    const tab = this.#tabs.choose(view.view, 'findings');
    document.title = [printable(view.selector), 'Everflame'].filter(Boolean).join(' · ');
    this.#timeline.root.hidden = Boolean(view.capture);
    this.#captureBanner.hidden = !view.capture;
    if (view.capture !== this.#capture?.id) this.#lanes.show(null, view);
    this.#baseline.root.hidden = tab !== 'compare';
    clearTimeout(this.#retry);
    this.#stage.root.ariaBusy = 'true';
    this.#queryBar.offer(null);
    try {
      await this.#showParts(tab, view, isLatest);
    } catch (error) {
      if (!isLatest()) return;
      this.#timeline.show(null, {});  // It would pass for the response to this question.
      this.#queryBar.showAgeOf(null);
      this.#showError(error);
    }
    if (!isLatest()) return;
    this.#stage.root.ariaBusy = 'false';
    this.#showMissingPeers(tab, Boolean(view.capture));
  }

  /**
   * @param {string} tab
   * @param {View} view
   * @param {() => boolean} isLatest Checked after each wait: a late response must change nothing.
   */
  async #showParts(tab, view, isLatest) {
    const asked = parseSpan(view.from, view.to, this.#moment.now);
    this.#queryBar.show(asked);
    const {range, axis, endsNow, types} = await this.#moment.periodOf(view).catch((error) => {
      if (isLatest()) this.#targets.show([], NO_TARGET_LIST);
      throw error;
    });
    if (!isLatest()) return;
    const compared = tab === 'compare' ? comparedSpans(view, range, this.#moment.now) : null;
    if (compared) this.#baseline.show(compared);

    // Started now, to run beside the timeline. Its error is met below.
    const loading = compared ? this.#views.loadComparison(view, compared, types) : this.#views.load(tab, view, range, axis);
    loading.catch(() => {});
    const [recorded, series] = await Promise.all([this.#showTargets(range, isLatest),
      view.capture ? this.#showCapture(view, isLatest) : this.#loadSeries(view, axis)]);
    if (!isLatest()) return;
    this.#timeline.show(series, compared ?? (view.axis_from ? {after: range} : {}));
    this.#timeline.tellRecorded(recorded ?? 0, endsNow ? {from: asked.from, to: range.to} : asked);
    this.#queryBar.showAgeOf(endsNow && recorded ? range.to : null);
    if (recorded === 0 && !view.capture && tab !== 'captures') return this.#showNoHistory(endsNow);

    const loaded = await loading.catch((error) => isLatest() ? this.#showError(error) : undefined);
    if (!loaded || !isLatest()) return;
    this.#stage.present(loaded.panel, loaded.draw);
    if (loaded.drawn) this.#queryBar.offer({view: loaded.drawn(), range, compared});
    if (endsNow && !this.#wasTouched && range.to - range.from < YOUNG_HISTORY_SECONDS) {
      this.#retry = setTimeout(() => this.#wasTouched || this.#refresh(), RETRY_MS);
    }
  }

  /**
   * @param {View} view
   * @param {TimeSpan} axis
   */
  async #loadSeries(view, axis) {
    const step = Math.ceil((axis.to - axis.from) / TIMELINE_STEPS);
    const response = await this.#questions.timeline.ask('timeline', {...spanParameters(axis), step: `${step}s`,
      selector: joinSelectors(view.selector, view.filter), labels: 'state,idle', per_second: 'true'});
    const series = this.#seriesOfResponse.get(response) ?? readStateSeries(response, axis, step);
    this.#seriesOfResponse.set(response, series);
    return series;
  }

  /**
   * Returns how many seconds of the range were recorded, if that is known.
   * @param {TimeSpan} range
   * @param {() => boolean} isLatest
   */
  async #showTargets(range, isLatest) {
    const response = await this.#questions.targets.ask('targets', spanParameters(range)).catch(() => null);
    if (isLatest()) this.#targets.show(response?.targets ?? [], response ? 'None in this range.' : NO_TARGET_LIST);
    return response?.recorded_seconds;
  }

  /**
   * @param {View} view
   * @param {() => boolean} isLatest
   */
  async #showCapture(view, isLatest) {
    const back = button('link', () => navigate({...WHOLE_GRAPH, capture: ''}), 'Back to the history');
    const [capture, profile] = await Promise.all([
      this.#questions.capture.ask(`captures/${encodeURIComponent(view.capture)}`, {}).catch(() => null),
      this.#views.loadCapture(view.capture).catch(() => null)]);
    const about = capture ? `${capture.selector || 'Everything'} · ${describeCapture(capture)}` : '';
    if (!isLatest()) return null;
    this.#capture = capture;
    this.#lanes.show(profile, view);
    fill(this.#captureBanner, element('strong', '', 'Capture'), clipped('name', about), back);
    return null;
  }

  /** @param {boolean} endsNow */
  #showNoHistory(endsNow) {
    if (endsNow) {
      this.#stage.tell('No history yet', 'The agent adds to it when a window closes, by default every 10 s. This page will notice.');
      this.#retry = setTimeout(() => this.#refresh(), RETRY_MS);
    } else {
      this.#stage.tell('No history in this range', 'Nothing was recorded: the agent was not running then, or that time is past its retention.',
          button({}, () => navigate({...NO_SELECTION, from: '', to: ''}), 'Show the last 5 minutes'));
    }
  }

  /** @param {unknown} error */
  #showError(error) {
    const status = error instanceof AgentError ? error.status : -1;
    const message = error instanceof Error ? error.message : String(error);
    const passing = error instanceof AgentError && error.isPassing;
    if (passing) this.#retry = setTimeout(() => this.#refresh(), RETRY_MS);
    if (error instanceof RangeError) this.#queryBar.show(null);
    this.#queryBar.offer(null);
    if (error instanceof AgentError && error.wantsToken) {
      return this.#stage.tell('This agent needs its token', 'Profiles are closed to those without it.',
          button({}, () => this.#refresh(), 'Enter the token'));
    }
    const mend = status === 400 || error instanceof RangeError ? button({}, () => history.back(), 'Go back') :
        button({}, () => this.#refresh(), 'Try again');
    this.#stage.tell(ERROR_TITLES.get(status) ?? 'This view cannot be shown',
        passing ? `${message} This page keeps trying.` : message, mend);
  }

  /**
   * @param {string} tab
   * @param {boolean} isOfCapture Then Threads is made from the flame graph's response.
   */
  #showMissingPeers(tab, isOfCapture) {
    const source = isOfCapture && tab === 'threads' ? 'flame' : tab;
    const asked = [...(isOfCapture ? [] : [this.#questions.timeline]),
      ...Object.entries(this.#views.questions).flatMap(([name, question]) => name === source ? question : [])];
    const peers = [...new Set(asked.flatMap((question) => question.missingPeers))];
    this.#peersBanner.hidden = peers.length === 0;
    fill(this.#peersBanner, element('strong', '', 'This is incomplete.'),
        clipped('name', explainMissingPeers(peers, isOfCapture ? this.#capture : null)));
  }
}

const app = new App(await measureClockOffset());
followView(() => app.show());
