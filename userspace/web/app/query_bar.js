// The header's controls: what to select, when, and how to pass it on.
import {button, element, fill, form, openViewDialog, setOptions} from '../common/dom.js';
import {offerDownloads} from '../page/downloads.js';
import {NO_SELECTION, formatSpan, localTimeText, recentRangeOf, spanParameters} from './time_range.js';
import {WHOLE_GRAPH, currentView, encodeView, navigate} from '../page/view.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('../page/downloads.js').Shown} Shown */

const RECENT_RANGES = [
  ['now-1m', 'Last minute'], ['now-5m', 'Last 5 minutes'], ['now-15m', 'Last 15 minutes'],
  ['now-1h', 'Last hour'], ['now-6h', 'Last 6 hours'], ['now-24h', 'Last 24 hours'], ['now-168h', 'Last 7 days'],
];
/** @type {[number, string][]} */
const AGE_UNITS = [[86400, 'd'], [3600, 'h'], [60, 'min']];

/**
 * @param {string} id
 * @param {string} label
 * @param {string} placeholder
 * @param {() => string} applied The selector in force, which Escape brings back.
 */
function selectorField(id, label, placeholder, applied) {
  const field = element('input', {id, className: 'selector', ariaLabel: label, placeholder, spellcheck: false,
    autocomplete: 'off', autocapitalize: 'off'});
  field.addEventListener('keydown', ({key}) => {
    if (key !== 'Escape') return;
    field.value = applied();
    field.blur();
  });
  return field;
}

/**
 * Asks for a range in local time.
 * @param {string} title
 * @param {TimeSpan} initial
 * @param {(range: {from: string, to: string}) => void} choose
 */
function askForRange(title, initial, choose) {
  const [from, to] = [initial.from, initial.to].map((time) =>
    element('input', {type: 'datetime-local', step: '1', required: true, value: localTimeText(time)}));
  const problem = element('p', {className: 'more', role: 'alert', hidden: true}, 'From must be earlier than To.');
  const dialog = openViewDialog(title, form(() => {
    const span = {from: Date.parse(from.value) / 1000, to: Date.parse(to.value) / 1000};
    problem.hidden = span.from < span.to;
    if (!problem.hidden) return;
    dialog.close();
    choose(spanParameters(span));
  }, element('label', '', 'From', from), element('label', '', 'To', to), problem,
  element('p', 'muted', `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`),
  element('button', 'primary', 'Show')));
}

/**
 * Offers a link to the view, in which no time depends on when it is opened.
 * @param {Shown} shown
 */
function offerLink({range, compared}) {
  const view = currentView();
  const fixed = {...view, ...(!view.capture && spanParameters(range)), recent: ''};
  if (compared && (view.before_from || view.before_to)) {
    ({from: fixed.before_from, to: fixed.before_to} = spanParameters(compared.before));
  }
  const link = element('input',
      {id: 'link', readOnly: true, ariaLabel: 'Link', value: new URL(`#${encodeView(fixed)}`, location.href).href});
  const status = element('p', {className: 'muted about', role: 'status'}, 'This link keeps showing the same time.');
  openViewDialog('Link', status, link);
  link.select();
  // A page that came over plain HTTP has no clipboard, and the reader copies the field.
  navigator.clipboard?.writeText(link.value).then(() => status.prepend('Copied. '), () => {});
}

/** @param {number} seconds */
function formatAge(seconds) {
  const [size, unit] = AGE_UNITS.find(([each]) => seconds >= each) ?? [1, 's'];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit} old`;
}

export class QueryBar {
  /** @type {Shown | null} */ #shown = null;
  /** @type {TimeSpan} */ #span = {from: Date.now() / 1000 - 300, to: Date.now() / 1000};
  /** @type {number | null} */ #newest = null;
  #shownSelector = '';
  #selector = selectorField('selector', 'Selector', '{service_name="api", thread=~"worker-.*"}',
      () => currentView().selector);
  #range = element('select', {id: 'range', ariaLabel: 'Range', onchange: () => this.#onRange()});
  #age = element('small', {id: 'age'});
  #link = button({id: 'copy-link', title: 'A link with fixed times'}, () => this.#shown && offerLink(this.#shown), 'Copy link');
  #download = button({id: 'download'}, () => this.#shown && offerDownloads(this.#shown), 'Download');
  #now;
  root;

  /**
   * @param {() => void} refresh
   * @param {() => number} now The agent's time.
   */
  constructor(refresh, now) {
    this.#now = now;
    const submit = () => {
      navigate({...WHOLE_GRAPH, selector: this.#selector.value.trim(), capture: ''});
      this.#selector.blur();
    };
    this.root = element('div', {id: 'query'}, form(submit, this.#selector), this.#range,
        button({id: 'refresh', title: 'Ask again, up to now (r)'}, refresh, 'Refresh', this.#age), this.#link, this.#download);
    setInterval(() => this.#showAge(), 1000);
  }

  focus() {
    this.#selector.select();
    this.#selector.focus();
  }

  /** @param {TimeSpan | null} span Null if the view's range makes no sense. */
  show(span) {
    const view = currentView();
    // A poll must not wipe what is being typed.
    if (view.selector !== this.#shownSelector) this.#selector.value = this.#shownSelector = view.selector;
    this.#span = span ?? this.#span;
    const recent = RECENT_RANGES.find(([value]) => value === recentRangeOf(view));
    const shown = view.capture ? [['shown', 'The capture']] : recent ? [] : [['shown', span ? formatSpan(span) : 'No range']];
    const options = [...shown, ...RECENT_RANGES, ['custom', 'Other range…']];
    const chosen = shown[0]?.[0] ?? recentRangeOf(view);
    if (this.#range.options[0]?.text !== options[0][1]) setOptions(this.#range, options, chosen);
    this.#range.value = chosen;
  }

  /** @param {Shown | null} shown Null while the screen has nothing to pass on, or is about to change. */
  offer(shown) {
    this.#shown = shown;
    this.#link.disabled = this.#download.disabled = !shown;
  }

  /** @param {number | null} newest The end of what is shown; null unless the range claims to end now. */
  showAgeOf(newest) {
    this.#newest = newest;
    this.#showAge();
  }

  #showAge() {
    const seconds = this.#now() - (this.#newest ?? 0);
    this.#age.hidden = this.#newest === null;
    this.#age.className = seconds >= 60 ? 'stale' : '';
    fill(this.#age, formatAge(seconds));
  }

  #onRange() {
    const {value} = this.#range;
    if (value.startsWith('now')) return navigate({...NO_SELECTION, from: value, to: '', capture: ''});
    this.show(this.#span);
    askForRange('Range', this.#span, (range) => navigate({...NO_SELECTION, ...range, capture: ''}));
  }
}

/** What a comparison compares with. */
export class BaselineBar {
  /** @type {TimeSpan} */ #before = {from: 0, to: 1};
  /** @type {TimeSpan} */ #after = {from: 0, to: 1};
  #range = button({id: 'before-range'}, () => askForRange('Before', this.#before,
      ({from, to}) => navigate({...spanParameters(this.#after), before_from: from, before_to: to})));
  #selector = selectorField('before-selector', 'Selector of the earlier side', 'the same selector',
      () => currentView().before_selector);
  #afterRange = element('span');
  root = element('div', {id: 'baseline', className: 'toolbar'}, element('span', 'muted', 'Before'), this.#range,
      form(() => navigate({before_selector: this.#selector.value.trim()}), this.#selector),
      element('span', 'muted', 'After'), this.#afterRange);

  /** @param {{before: TimeSpan, after: TimeSpan}} spans */
  show({before, after}) {
    [this.#before, this.#after] = [before, after];
    fill(this.#range, formatSpan(before));
    fill(this.#afterRange, formatSpan(after));
    if (document.activeElement !== this.#selector) this.#selector.value = currentView().before_selector;
  }
}
