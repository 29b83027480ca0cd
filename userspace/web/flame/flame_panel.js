// The flame graph with its controls, for a profile or a comparison.
import {CallTree} from './call_tree.js';
import {openCulprits, waitOfCause, waitsAmong} from '../common/causes.js';
import {button, clipped, element, fill, find, printable, searchField, setOptions} from '../common/dom.js';
import {FlameGraph} from './flame_graph.js';
import {FunctionTable, chooseFunction} from './function_table.js';
import {FRAME_KINDS, LABEL_KIND, colorOfChange, colorOfFrame} from './palette.js';
import {rerootProfile, selectSamples, selectSite, wholeValuesOf} from '../common/reshape.js';
import {NO_SAMPLES, explainMissingType, explainType, hasWaits, mayBeIdle, titleOfType, typeOfView} from '../common/sample_types.js';
import {compileName, compileQuery} from './search.js';
import {conditionsOf, joinSelectors, selectorOfLabels} from '../common/selector.js';
import {isIdle} from '../common/states.js';
import {isDark, onThemeChange} from '../page/theme.js';
import {formatAmount, formatGrowth, formatShare} from '../common/units.js';
import {WHOLE_GRAPH, bindField, currentView, navigate, toggleInView} from '../page/view.js';
import {WaitList, culpritsInGraph} from './wait_list.js';

/** @typedef {import('../common/profile.js').Profile} Profile */
/** @typedef {import('../page/view.js').View} View */

const USUAL_GROUPINGS = ['process', 'thread', 'state', 'process,thread', 'process,state', 'thread,state',
  'process,thread,state'];
const CULPRITS_FROM_SHARE = 0.02;  // Of the wakers' time. Less is chance.

/**
 * Only by the labels that the type's samples have.
 * @param {Profile} profile
 * @param {number} type
 */
function listGroupings({labelSets, samples}, type) {
  const used = new Set(samples.labels.filter((_, sample) => type < 0 || samples.values[type][sample] > 0));
  const keys = new Set([...used].flatMap((labels) => [...labelSets[labels].keys()]));
  const usual = USUAL_GROUPINGS.filter((grouping) => grouping.split(',').every((key) => keys.has(key)));
  return ['', ...usual, ...[...keys].filter((key) => !usual.includes(key)).sort()];
}

/**
 * @param {string} key
 * @param {string} value
 * @param {() => void} remove
 */
function chip(key, value, remove) {
  return button({className: 'chip', ariaLabel: `Remove ${key} ${printable(value)}`}, remove,
      element('span', 'muted', key), clipped('', value), '×');
}

/**
 * Its removal leads back to the wait.
 * @param {string} cause
 */
function causeChip(cause) {
  const wait = waitOfCause(cause);
  if (!wait) return chip('culprit', conditionsOf(cause).map(({text}) => text).join(' '), () => navigate({cause: '', zoom: ''}));
  return chip('kept waiting', [wait.thread, wait.site].filter(Boolean).join(' in '), () => navigate({...WHOLE_GRAPH,
    type: 'offcpu', by: '', site: wait.site, filter: selectorOfLabels({pid: wait.pid, thread: wait.thread})}));
}

/**
 * A lock that is held only briefly has no culprit's stack, but it has a waker's.
 * @param {Profile} profile Only what a wait's culprits and wakers did.
 */
function typeOfCause(profile) {
  const totals = wholeValuesOf(profile);
  const [wakeup, culprit] = ['wakeup', 'culprit'].map((name) => totals[profile.types.findIndex((type) => type.name === name)] ?? 0);
  return culprit >= CULPRITS_FROM_SHARE * wakeup ? 'culprit' : 'wakeup';
}

/**
 * @param {string} color
 * @param {string} title
 */
function legendEntry(color, title) {
  const swatch = element('i', 'swatch');
  swatch.style.background = color;
  return element('li', '', swatch, title);
}

export class FlamePanel {
  #types = element('div', {id: 'types', className: 'segments', role: 'group', ariaLabel: 'Sample type'});
  #group = element('select', {id: 'group', onchange: () => navigate({by: this.#group.value, zoom: ''})});
  #grouping = element('label', 'muted', 'Group by ', this.#group);
  #toggles = {
    idle: button({id: 'idle', title: 'Leave out waiting for work (i)'}, () => toggleInView('idle'), 'Hide idle'),
    reversed: button({id: 'reversed', title: 'Callers below callees (v)'}, () => toggleInView('reversed'), 'Reverse'),
    table: button({id: 'table', title: 'Table of functions (f)'}, () => toggleInView('table'), 'Functions'),
  };
  #reset = button({id: 'reset', className: 'link'}, () => {
    navigate({zoom: ''});
    this.focus();
  }, 'Reset zoom');
  #lines = button({id: 'lines', className: 'link', title: 'This function\'s lines, callers and callees (o)'},
      () => this.#openFunction(this.#graph?.zoomed ?? 0), 'Lines');
  #search = searchField('search', 'Search: text or pattern');
  #matched = element('output', {id: 'matched'});
  #chips = element('div', {id: 'chips'});
  #about = element('p', {id: 'about-type', className: 'muted'});
  #waits = new WaitList();
  #notes = element('details', {id: 'notes'});
  #area = element('div', {id: 'graph'});
  #empty = element('div', {id: 'empty', className: 'message'});
  #body = element('div', 'split', this.#area, this.#empty);
  #status = element('p', {id: 'status', role: 'status'});
  #legend = element('ul', {id: 'legend', className: 'legend', ariaLabel: 'Colours'});
  root = element('div', 'panel',
      element('div', 'toolbar', this.#types, this.#grouping, ...Object.values(this.#toggles), this.#search),
      this.#about, this.#chips, this.#notes, this.#body, this.#waits.root,
      element('footer', '', this.#status, this.#matched, this.#lines, this.#reset, this.#legend));

  #table = new FunctionTable();
  /** @type {FlameGraph | null} */ #graph = null;
  /** @type {{profile: Profile, selected: Profile, shape: string} | null} */ #built = null;
  /** @type {string[]} */ #typeNames = [];
  #typeName = '';
  #highlighted = {query: '', marked: ''};
  /** @type {{tree: CallTree | undefined, node: number} | null} */ #waitsShown = null;

  shortcuts = [
    {key: 't', help: 'Next sample type', run: () => {
      const names = this.#typeNames;
      navigate({type: names[(names.indexOf(this.#typeName) + 1) % names.length]});
    }},
    {key: 'v', help: 'Reverse the graph', run: () => toggleInView('reversed')},
    {key: 'f', help: 'Table of functions', run: () => toggleInView('table')},
    {key: 'i', help: 'Hide or show idle time', run: () => toggleInView('idle')},
    {key: 'o', help: 'Only this function, with its lines', run: () => this.#openFunction(this.#graph?.current ?? 0)},
    {key: 'w', help: 'The culprit of this wait', run: () => this.#followWait()},
    {key: 'c', help: 'Copy the function\'s name', run: () => {
      navigator.clipboard?.writeText(printable(this.#graph?.tree.frameOf(this.#graph.current).name ?? ''));
    }},
    {key: 'Escape', help: 'Reset the zoom', run: () => navigate({zoom: ''})},
  ].map((shortcut) => ({...shortcut, within: this.root}));

  constructor() {
    bindField(this.#search, 'search');
    this.#search.addEventListener('keydown', (event) => {
      if (event.key !== 'Escape' && event.key !== 'Enter') return;
      if (event.key === 'Escape') navigate({search: ''});
      event.preventDefault();
      this.focus();
    });
    onThemeChange(() => {
      this.#graph?.paint();
      this.#showLegend();
    });
  }

  /** The name of the sample type that is shown. */
  get typeName() {
    return this.#typeName;
  }

  focus() {
    this.#area.focus({preventScroll: true});
  }

  /**
   * @param {Profile} profile
   * @param {View} view
   * @param {object} options
   * @param {string[]} [options.offered] Types to offer although the profile lacks them.
   * @param {HTMLElement} [options.side] Takes the place of the table of functions.
   */
  show(profile, view, {offered = [], side} = {}) {
    const {comparison} = profile;
    const own = comparison ? [comparison.type] : profile.types.map(({name}) => name);
    // Another tool's file can have waits but no wall time, which is what rows of waits ask for.
    const lacksWall = view.type === 'wall' && !own.includes('wall') && own.includes('offcpu');
    const wanted = lacksWall ? 'offcpu' : typeOfView(view) || (waitOfCause(view.cause) && typeOfCause(profile));
    this.#typeName = (!comparison && wanted) || own[profile.defaultType] || own[0];
    this.#typeNames = [...new Set(comparison ? [...offered, ...own] : [...own, ...offered])];
    if (waitOfCause(view.cause)) this.#typeNames = this.#typeNames.filter((name) => explainType(name) || name === this.#typeName);
    const type = own.indexOf(this.#typeName);

    const shape = JSON.stringify([this.#typeName, view.by, view.site, view.function, view.reversed, view.idle]);
    const last = this.#built;
    if (profile !== this.#built?.profile || shape !== this.#built.shape) {
      if (profile !== this.#built?.profile) this.#showNotes(profile.comments);
      const whole = view.idle ? selectSamples(profile, (labels) => !isIdle(labels)) : profile;
      this.#built = {profile, selected: selectSite(whole, view.site), shape};
      this.#showChoices(profile, whole, type, view);
      this.#rebuild(this.#built.selected, type, view);
    }
    const hasTable = view.table && !side && type >= 0;
    const aside = hasTable ? this.#table.root : side;
    const shownAside = this.#body.querySelector('aside');
    if (shownAside !== aside) shownAside?.remove();
    if (aside && shownAside !== aside) this.#body.append(aside);
    if (hasTable) this.#table.show(this.#built.selected, type, view);  // Its rows have a height only on the page.
    this.#toggles.table.hidden = Boolean(side);
    // A comparison has no labels, but the agent can make it anew.
    const canHideIdle = comparison ? offered.length > 0 : profile.labelSets.some(isIdle);
    this.#toggles.idle.hidden = !mayBeIdle(this.#typeName) || !canHideIdle;
    this.#showState(view);
    if (this.#built !== last) this.#graph?.revealMatch();
  }

  /**
   * Says why there is no graph, below the controls that may lead to one.
   * @param {HTMLElement[]} message
   * @param {View} view
   * @param {string[]} offered
   */
  showInstead(message, view, offered) {
    this.#built = null;
    this.#typeName = typeOfView(view) || offered[0];
    this.#typeNames = offered;
    this.#showTypes(null);
    this.#showNotes([]);
    this.#body.querySelector('aside')?.remove();
    for (const part of [this.#area, this.#grouping, this.#toggles.table, this.#toggles.idle]) part.hidden = true;
    this.#empty.hidden = false;
    fill(this.#empty, ...message);
    this.#showLegend();
    this.#showState(view);
  }

  /**
   * @param {Profile} profile
   * @param {number} type Negative if the profile lacks it.
   * @param {View} view
   */
  #rebuild(profile, type, view) {
    const rooted = rerootProfile(profile, view.function, Boolean(view.reversed));
    const tree = type < 0 ? null : new CallTree(rooted, type, view.by.split(',').filter(Boolean));
    this.#empty.hidden = tree !== null && tree.total[0] > 0;
    this.#area.hidden = !this.#empty.hidden;
    fill(this.#empty, this.#explainEmptiness(type, view));
    if (tree && this.#graph) {
      this.#graph.show(tree);
    } else if (tree) {
      const graph = this.#graph = new FlameGraph(this.#area, tree);
      graph.addEventListener('change', () => this.#showStatus());
      graph.addEventListener('zoom', () => navigate({zoom: graph.tree.addressOf(graph.zoomed)}));
      graph.addEventListener('follow', () => this.#followWait());
    }
    this.#showLegend();
  }

  /**
   * @param {number} type
   * @param {View} view
   */
  #explainEmptiness(type, view) {
    if (type < 0) return explainMissingType(this.#typeName);
    if (waitOfCause(view.cause)) {
      return `No ${titleOfType(this.#typeName)} samples are known for this wait. Short waits are only sampled, and ` +
          'a culprit has a stack only if its process is in this profile too.';
    }
    if (this.#built?.profile.samples.stack.length === 0) return NO_SAMPLES;
    if (view.part && !view.filter) return `There are no ${titleOfType(this.#typeName)} samples in this range. Choose another type above, or clear the range.`;
    if (view.filter) return `No ${titleOfType(this.#typeName)} samples match ${view.filter}. Choose another type above, or remove that filter.`;
    const name = view.function || view.site;
    const [where, mend] = name ? [` in ${name}`, ', or remove the function'] :
        ['', view.idle && mayBeIdle(this.#typeName) ? ', or show idle time' : ''];
    return `There are no ${titleOfType(this.#typeName)} samples${where}. Choose another type above${mend}.`;
  }

  /** @param {Profile | null} profile Whose totals the buttons show. */
  #showTypes(profile) {
    const hadFocus = this.#types.contains(document.activeElement);
    const totals = profile ? wholeValuesOf(profile) : [];
    fill(this.#types, ...this.#typeNames.map((name) => {
      const index = profile?.types.findIndex((type) => type.name === name) ?? -1;
      const total = profile && index >= 0 ? formatAmount(totals[index], {...profile.types[index], name: ''}) : '';
      return button({ariaPressed: String(name === this.#typeName), title: explainType(name)}, () => navigate({type: name}),
          titleOfType(name), total && element('small', '', total));
    }));
    fill(this.#about, explainType(this.#typeName));
    if (hadFocus) find('#types [aria-pressed=true]', HTMLElement).focus();
  }

  /**
   * @param {Profile} profile
   * @param {Profile} selected
   * @param {number} type
   * @param {View} view
   */
  #showChoices(profile, selected, type, view) {
    this.#showTypes(profile.comparison ? null : selected);
    const groupings = [...new Set([...listGroupings(profile, profile.comparison ? -1 : type), view.by])];
    setOptions(this.#group, groupings.map((keys) => [keys, keys.replaceAll(',', ', ') || 'nothing']), view.by);
    this.#grouping.hidden = groupings.length === 1;
  }

  /** @param {string[]} comments */
  #showNotes(comments) {
    this.#notes.hidden = comments.length === 0;
    this.#notes.open = comments.length <= 3;
    fill(this.#notes, element('summary', '', `Notes on this profile (${comments.length})`),
        element('ul', '', ...comments.map((comment) => element('li', '', comment))));
  }

  /** @param {View} view */
  #showState(view) {
    for (const key of /** @type {const} */ (['idle', 'reversed', 'table'])) {
      this.#toggles[key].ariaPressed = String(Boolean(view[key]));
    }
    const conditions = conditionsOf(view.filter);
    fill(this.#chips, ...conditions.map(({label, operator, value, text}) => chip(label + operator, value, () => {
      navigate({filter: joinSelectors(...conditions.map((each) => each.text).filter((each) => each !== text))});
    })));
    if (view.cause) this.#chips.prepend(causeChip(view.cause));
    if (view.mark) this.#chips.append(chip('marked', view.mark, () => navigate({mark: ''})));
    if (view.site) this.#chips.append(chip('only in', view.site, () => navigate({site: '', zoom: ''})));
    if (view.function) {
      this.#chips.append(chip(view.reversed ? 'callers of' : 'callees of', view.function, () => chooseFunction('')));
    }
    if (this.#search.value !== view.search) this.#search.value = view.search;
    if (this.#graph && this.#graph.tree.addressOf(this.#graph.zoomed) !== view.zoom) {
      const zoomed = this.#graph.tree.nodeAt(view.zoom);
      if (zoomed >= 0) this.#graph.zoomTo(zoomed);
    }
    this.#highlight(view.search.trim(), view.mark || view.site);
    this.#showStatus();
    this.#showWaits();
  }

  /** @param {number} node */
  #openFunction(node) {
    const frame = this.#graph?.tree.frameOf(node);
    if (frame && frame.nameId >= 0) navigate({function: frame.name, zoom: '', table: currentView().table || '1'});
  }

  /** @param {number} node */
  #waitsUnder(node) {
    const tree = this.#area.hidden ? undefined : this.#graph?.tree;
    return tree && hasWaits(tree.type.name) ? waitsAmong(tree.profile, tree.samplesUnder(node)) : [];
  }

  #followWait() {
    const [wait] = this.#waitsUnder(this.#graph?.current ?? 0);
    const culprits = wait && culpritsInGraph(wait);
    if (culprits) openCulprits(culprits);
  }

  #showWaits() {
    const [tree, node] = [this.#area.hidden ? undefined : this.#graph?.tree, this.#graph?.zoomed ?? 0];
    this.#lines.hidden = !tree || Boolean(tree.comparison) || tree.frameOf(node).nameId < 0;
    if (this.#waitsShown && tree === this.#waitsShown.tree && node === this.#waitsShown.node) return;
    this.#waitsShown = {tree, node};
    this.#waits.show(this.#waitsUnder(node));
  }

  /**
   * @param {string} query
   * @param {string} marked A function's whole name, which counts while there is no query.
   */
  #highlight(query, marked) {
    if (!this.#graph || (query === this.#highlighted.query && marked === this.#highlighted.marked)) return;
    this.#highlighted = {query, marked};
    this.#graph.search(query ? compileQuery(query) : marked ? compileName(marked) : null);
    this.#legend.hidden = Boolean(query || marked);  // The boxes have other colours now.
    this.#graph.revealMatch();
  }

  #showLegend() {
    const tree = this.#area.hidden ? undefined : this.#graph?.tree;
    if (tree?.comparison) {
      const entry = (/** @type {number} */ growth, /** @type {string} */ title) =>
        legendEntry(colorOfChange(growth, isDark()), title);
      fill(this.#legend, entry(0.7, 'More'), entry(-0.7, 'Less'), entry(0, 'Within noise'),
          element('li', 'muted', 'Width is before plus after'));
      return;
    }
    const shown = new Uint8Array(FRAME_KINDS.length);
    const kinds = Uint8Array.from(tree?.frames ?? [], ({kind}) => kind);
    for (let node = 0; tree && node < tree.size; node++) shown[kinds[tree.frame[node]]] = 1;
    fill(this.#legend, ...FRAME_KINDS.flatMap(({title}, kind) =>
      shown[kind] && kind !== LABEL_KIND ? legendEntry(colorOfFrame(kind, '', isDark()), title) : []));
  }

  #showStatus() {
    this.#reset.hidden = !currentView().zoom;
    if (!this.#graph || this.#area.hidden) return [this.#status, this.#matched].forEach((line) => fill(line));
    const {tree, zoomed, current, matched} = this.#graph;
    const amount = (/** @type {number} */ value) => formatAmount(value, tree.type);
    const describe = (/** @type {number} */ part, /** @type {number} */ whole) =>
      tree.comparison ? formatShare(part, whole) : `${amount(part)} (${formatShare(part, whole)})`;
    const change = tree.changeOf(current);
    fill(this.#status, element('strong', 'clipped', tree.frameOf(current).name), ' ',
        element('span', '', change ?
            `${amount(change.before)} → ${amount(change.after)} (${formatGrowth(change.before, change.after)})` :
            describe(tree.total[current], tree.whole)));
    const scope = zoomed > 0 ? ' in the zoom' : '';
    if (!matched?.total) return fill(this.#matched, matched ? `No match${scope}` : '');
    const whole = zoomed > 0 ? tree.total[zoomed] : tree.whole;
    const tellsSelf = !currentView().search && matched.self > 0 && matched.self < matched.total;
    fill(this.#matched, `Matched ${describe(matched.total, whole)}${scope}`,
        tellsSelf ? `, self ${describe(matched.self, whole)}` : '');
  }
}
