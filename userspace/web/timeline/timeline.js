// The timeline above the views, on which ranges are chosen.
import {MIN_DRAG_PIXELS, placeOnAxis} from '../common/axis.js';
import {FOR_FINGERS, button, element, fill} from '../common/dom.js';
import {stallMarks, targetOfStall} from './stall_marks.js';
import {STATES, stateSwatch} from '../common/states.js';
import {NO_SELECTION, formatSpan, rangeOnAxis, spanAround, spanParameters} from '../app/time_range.js';
import {drawStateSeries} from './timeline_chart.js';
import {Tooltip, tooltipRow} from '../flame/tooltip.js';
import {formatCount, formatSeconds} from '../common/units.js';
import {WHOLE_GRAPH, currentView, navigate} from '../page/view.js';

/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */
/** @typedef {{after?: TimeSpan, before?: TimeSpan}} Selection */

const MARK_PIXELS = FOR_FINGERS ? 36 : 16;
const COMPARING_HINT = FOR_FINGERS ? 'Drag for after' : 'Drag for after, Shift-drag for before';
const NOTABLE_BELOW_SHARE = 0.98;

/** @param {number} threads */
function formatThreads(threads) {
  return threads > 0 && threads < 0.005 ? '<0.01' : threads.toFixed(threads < 10 ? 2 : 0);
}

/**
 * What a step lacks; empty if nothing.
 * @param {import('./timeline_chart.js').Step} step
 * @param {number} allAgents
 */
function describeCoverage({from, to, recorded, agents, coverage}, allAgents) {
  if (coverage !== 'partial') return coverage === 'gap' ? 'Not recorded' : '';
  return agents < allAgents ? `Only ${agents} of ${formatCount(allAgents, 'agent')} recorded` :
      `Only ${formatSeconds(recorded)} of ${formatSeconds(to - from)} recorded`;
}

function clearSelection() {
  const {recent, axis_from: from, axis_to: to} = currentView();
  navigate({...NO_SELECTION, ...(recent ? {from: recent, to: ''} : from && {from, to})});
}

export class Timeline {
  /** @type {import('./timeline_chart.js').StateSeries | null} */ #series = null;
  /** @type {Selection} */ #selection = {};
  /** @type {string[]} */ #states = [];
  /** @type {{x: number, side: keyof Selection} | null} */ #drag = null;

  #legend = element('div', {id: 'states', className: 'legend', role: 'group', ariaLabel: 'States to draw'});
  #hint = element('span', 'muted clipped hint');
  #recorded = element('span', {id: 'recorded', hidden: true, title: 'Rates and shares are of the time that was recorded'});
  #zoom = button({id: 'zoom-range', className: 'link'}, () => navigate({axis_from: '', axis_to: '', recent: ''}), 'Zoom in');
  #clear = button({id: 'clear-range', className: 'link'}, clearSelection, 'Clear');
  #chart = element('div', 'chart');
  #bands = {before: element('div', 'band before'), after: element('div', 'band after')};
  #stalls = element('div', {id: 'stalls', role: 'group', ariaLabel: 'Stalls'});
  #tooltip = new Tooltip();
  #plot = element('div', {id: 'plot', tabIndex: 0, role: 'application',
    ariaLabel: 'Timeline. Left and right move the range, with Shift they resize it, and Escape clears it.'},
  this.#chart, this.#bands.before, this.#bands.after);
  root = element('section', {id: 'timeline'},
      element('div', 'heading', element('h2', {title: 'The mean number of threads in each state'}, 'Threads'),
          this.#legend, this.#hint, this.#recorded, this.#zoom, this.#clear),
      this.#stalls, this.#plot, this.#tooltip.root);

  constructor() {
    this.#plot.addEventListener('pointerdown', (event) => {
      if (event.button !== 0 || !this.#series) return;
      this.#drag = {x: event.clientX, side: event.shiftKey && this.#selection.before ? 'before' : 'after'};
      this.#plot.setPointerCapture(event.pointerId);
      this.#onMove(event);  // A finger cannot hover.
    });
    this.#plot.addEventListener('pointermove', (event) => this.#onMove(event));
    this.#plot.addEventListener('pointerup', (event) => this.#onRelease(event));
    this.#plot.addEventListener('lostpointercapture', () => {
      this.#drag = null;
      this.#placeBands(this.#selection);
    });
    this.#plot.addEventListener('pointerleave', () => this.#tooltip.hide());
    this.#plot.addEventListener('keydown', (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.#plot);
    this.show(null, {});
  }

  /**
   * @param {import('./timeline_chart.js').StateSeries | null} series
   * @param {Selection} selection
   */
  show(series, selection) {
    const view = currentView();
    const present = STATES.filter(({name}) => series?.threads.has(name));
    const busy = present.filter(({name}) => name !== 'idle');
    const states = view.states ? view.states.split(',') : (busy.length > 0 ? busy : present).map(({name}) => name);
    if (series !== this.#series || String(states) !== String(this.#states)) {
      this.#series = series;
      this.#states = states;
      this.#draw();
      const focused = this.#legend.querySelector(':focus')?.id;
      fill(this.#legend, ...present.map((state) => this.#stateSwitch(state)));
      if (focused) document.getElementById(focused)?.focus();
    }
    this.#selection = selection;
    this.#placeBands(selection);
    if (!series) this.#recorded.hidden = true;
    this.#zoom.hidden = !view.axis_from;
    this.#clear.hidden = !view.axis_from && !view.before_from;
    fill(this.#hint, !series ? '' : selection.before ? COMPARING_HINT :
        selection.after ? '' : 'Drag to choose a range');
  }

  /**
   * Says so if only a part of the range was recorded, since that is what the rates are of.
   * @param {number} seconds
   * @param {TimeSpan} range
   */
  tellRecorded(seconds, {from, to}) {
    this.#recorded.hidden = seconds === 0 || seconds >= NOTABLE_BELOW_SHARE * (to - from);
    fill(this.#recorded, `${formatSeconds(seconds)} recorded`);
  }

  #draw() {
    fill(this.#chart, ...(this.#series ? drawStateSeries(this.#series, this.#states, this.#plot.clientWidth) : []));
    fill(this.#stalls, ...(this.#series ? stallMarks(this.#series.stalls, this.#series.span,
        MARK_PIXELS / this.#plot.clientWidth, (stall) => this.#openStall(stall)) : []));
  }

  /** @param {import('./stall_marks.js').Stall} stall */
  #openStall(stall) {
    if (!this.#series) return;
    const [view, from, axis] = [currentView(), stall.start_unix_seconds, this.#series.span];
    navigate({...WHOLE_GRAPH, ...rangeOnAxis(view, spanAround({from, to: from + stall.seconds}, axis), axis),
      view: 'findings', selector: view.selector || targetOfStall(stall)});
  }

  /** @param {{name: string, title: string}} state */
  #stateSwitch({name, title}) {
    const isOn = this.#states.includes(name);
    const states = isOn ? this.#states.filter((state) => state !== name) : [...this.#states, name];
    return button({id: `state-${name}`, className: 'plain', ariaPressed: String(isOn)},
        () => navigate({states: states.join()}), stateSwatch(name), title);
  }

  /** @param {Selection} selection */
  #placeBands(selection) {
    for (const side of /** @type {const} */ (['before', 'after'])) {
      const [band, chosen, span] = [this.#bands[side], selection[side], this.#series?.span];
      band.hidden = !chosen || !span || chosen.to <= span.from || chosen.from >= span.to;
      if (!chosen || !span) continue;
      placeOnAxis(band, chosen, span);
      const title = !selection.before ? formatSpan(chosen) : side === 'before' ? 'Before' : 'After';
      fill(band, element('span', '', title));
    }
  }

  /** @param {number} x In the window. */
  #timeAt(x) {
    const {left, width} = this.#plot.getBoundingClientRect();
    const {from = 0, to = 0} = this.#series?.span ?? {};
    return from + Math.min(Math.max((x - left) / width, 0), 1) * (to - from);
  }

  /** @param {PointerEvent} event */
  #draggedSpan({clientX}) {
    if (!this.#drag || Math.abs(clientX - this.#drag.x) < MIN_DRAG_PIXELS) return null;
    const [from, to] = [this.#drag.x, clientX].sort((a, b) => a - b).map((x) => Math.round(this.#timeAt(x)));
    return {from, to: Math.max(to, from + 1)};
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const dragged = this.#draggedSpan(event);
    if (this.#drag && dragged) this.#placeBands({...this.#selection, [this.#drag.side]: dragged});
    const time = this.#timeAt(event.clientX);
    const index = this.#series?.steps.findIndex(({to}) => time <= to) ?? -1;
    if (!this.#series || index < 0 || dragged) return this.#tooltip.hide();
    const {steps, agents, threads} = this.#series;
    const rows = STATES.flatMap(({name, title}) => {
      const count = threads.get(name)?.[index];
      return count ? tooltipRow(element('span', '', stateSwatch(name), title), formatThreads(count)) : [];
    });
    this.#tooltip.place(event.clientX, event.clientY,
        element('strong', '', formatSpan(steps[index])), element('table', '', ...rows),
        element('small', '', describeCoverage(steps[index], agents)));
  }

  /** @param {PointerEvent} event */
  #onRelease(event) {
    const dragged = this.#draggedSpan(event);
    if (this.#drag && dragged) this.#choose(this.#drag.side, dragged);
  }

  /**
   * @param {keyof Selection} side
   * @param {TimeSpan} chosen
   */
  #choose(side, chosen) {
    if (!this.#series) return;
    this.#selection = {...this.#selection, [side]: chosen};
    const {before, after = chosen} = this.#selection;
    const earlier = spanParameters(before ?? chosen);
    navigate({...rangeOnAxis(currentView(), after, this.#series.span),
      ...(side === 'before' && {before_from: earlier.from, before_to: earlier.to})});
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const direction = {ArrowLeft: -1, ArrowRight: 1, Escape: 0}[event.key];
    if (direction === undefined || event.altKey || !this.#series) return;
    event.preventDefault();
    if (direction === 0) return clearSelection();
    const {span} = this.#series;
    const stride = Math.ceil((span.to - span.from) / 10);
    const {from, to} = this.#selection.after ?? {from: span.to - stride, to: span.to};
    const wanted = Math.max(this.#selection.after ? direction * stride : 0, span.from - from);
    const shift = Math.min(wanted, event.shiftKey ? to - from - 1 : span.to - to);
    this.#choose('after', {from: from + shift, to: event.shiftKey ? to : to + shift});
  }
}
