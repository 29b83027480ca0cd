// The header's controls: what to select, when, and downloads.
import {downloadFromAgent} from './api.js';
import {button, element, fill, form, openDialog, setOptions} from './dom.js';
import {NO_SELECTION, formatSpan, localTimeText, spanParameters} from './time_range.js';
import {WHOLE_GRAPH, currentView, navigate} from './view.js';

/** @typedef {import('./time_range.js').TimeSpan} TimeSpan */
/** @typedef {{title: string, file: string, path: string, parameters: Record<string, string>}} Download */

const RECENT_RANGES = [
  ['now-1m', 'Last minute'], ['now-5m', 'Last 5 minutes'], ['now-15m', 'Last 15 minutes'],
  ['now-1h', 'Last hour'], ['now-6h', 'Last 6 hours'], ['now-24h', 'Last 24 hours'], ['now-168h', 'Last 7 days'],
];

/**
 * @param {string} id
 * @param {string} label
 * @param {string} placeholder
 */
function selectorField(id, label, placeholder) {
  return element('input',
      {id, className: 'selector', ariaLabel: label, placeholder, spellcheck: false, autocomplete: 'off'});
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
  const dialog = openDialog(title, form(() => {
    dialog.close();
    choose(spanParameters({from: Date.parse(from.value) / 1000, to: Date.parse(to.value) / 1000}));
  }, element('label', '', 'From', from), element('label', '', 'To', to),
  element('p', 'muted', `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`),
  element('button', 'primary', 'Show')));
}

/** @param {Download[]} downloads */
function offerDownloads(downloads) {
  const problem = element('p', {className: 'more', role: 'alert'});
  const choices = downloads.map(({title, file, path, parameters}) => {
    const choice = button('row', () => {
      choice.disabled = true;
      downloadFromAgent(path, parameters, file).then(() => dialog.close(), (error) => {
        choice.disabled = false;
        fill(problem, error.message);
      });
    }, element('span', 'name', title), element('span', 'muted', file));
    return choice;
  });
  const dialog = openDialog('Download', element('div', {id: 'downloads'}, ...choices), problem);
}

export class QueryBar {
  /** @type {Download[]} */ #downloads = [];
  /** @type {TimeSpan} */ #span = {from: Date.now() / 1000 - 300, to: Date.now() / 1000};
  #shownSelector = '';
  #selector = selectorField('selector', 'Selector', '{service_name="api", thread=~"worker-.*"}');
  #range = element('select', {id: 'range', ariaLabel: 'Range', onchange: () => this.#onRange()});
  #download = button({id: 'download'}, () => offerDownloads(this.#downloads), 'Download');
  root;

  /** @param {() => void} refresh */
  constructor(refresh) {
    const submit = () => {
      navigate({...WHOLE_GRAPH, selector: this.#selector.value.trim(), capture: ''});
      this.#selector.blur();
    };
    this.root = element('div', {id: 'query'}, form(submit, this.#selector), this.#range,
        button({id: 'refresh', title: 'Ask again, up to now (r)'}, refresh, 'Refresh'), this.#download);
    this.#selector.addEventListener('keydown', ({key}) => key === 'Escape' && this.#selector.blur());
  }

  focus() {
    this.#selector.select();
    this.#selector.focus();
  }

  /** @param {TimeSpan | null} span Null if the view's range makes no sense. */
  show(span) {
    const {selector, from, to} = currentView();
    // A poll must not wipe what is being typed.
    if (selector !== this.#shownSelector) this.#selector.value = this.#shownSelector = selector;
    this.#span = span ?? this.#span;
    const recent = (to || 'now') === 'now' && RECENT_RANGES.find(([value]) => value === (from || 'now-5m'));
    const shown = recent ? [] : [['shown', span ? formatSpan(span) : 'No range']];
    const options = [...shown, ...RECENT_RANGES, ['custom', 'Other range…']];
    const chosen = recent ? recent[0] : 'shown';
    if (this.#range.options[0]?.text !== options[0][1]) setOptions(this.#range, options, chosen);
    this.#range.value = chosen;
  }

  /** @param {Download[]} downloads */
  offer(downloads) {
    this.#downloads = downloads;
    this.#download.disabled = downloads.length === 0;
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
  #selector = selectorField('before-selector', 'Selector of the earlier side', 'the same selector');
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
