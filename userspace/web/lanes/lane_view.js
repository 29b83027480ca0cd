// Above the views of a recording: a lane for each thread, on which a part of the time is chosen.
import {MIN_DRAG_PIXELS, placeOnAxis, tickAt} from '../common/axis.js';
import {FOR_FINGERS, button, element, fill, printable, searchField} from '../common/dom.js';
import {describeLane, describeStint, openStint} from './lane_facts.js';
import {paintLanes} from './lane_painter.js';
import {Lanes} from './lanes.js';
import {threadName} from '../common/long_names.js';
import {SHORTEST_PART, encodePart, formatPart, parsePart} from '../common/recording_part.js';
import {compileQuery} from '../flame/search.js';
import {STATES, stateLegend} from '../common/states.js';
import {onThemeChange} from '../page/theme.js';
import {Tooltip} from '../flame/tooltip.js';
import {formatCount} from '../common/units.js';
import {bindField, currentView, navigate} from '../page/view.js';

/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */
/** @typedef {import('./lanes.js').Lane} Lane */

const PIXELS_PER_OFFSET = 80;
const POINTING_PIXELS = FOR_FINGERS ? 6 : 1;

/**
 * @param {TimeSpan} axis
 * @param {number} width
 */
function offsetTicks(axis, width) {
  const least = Math.max((axis.to - axis.from) / Math.max(width / PIXELS_PER_OFFSET, 1), SHORTEST_PART);
  const unit = 10 ** Math.floor(Math.log10(least));
  const interval = unit * ([1, 2, 5].find((factor) => factor * unit >= least) ?? 10);
  const ticks = [];
  for (let count = Math.ceil(axis.from / interval); axis.to - count * interval > 0.7 * least; count++) {
    ticks.push(tickAt(count * interval, axis, `${Number((count * interval).toFixed(3))} s`));
  }
  return ticks;
}

export class LaneView {
  /** @type {Lanes | null} */ #lanes = null;
  /** @type {Lane[]} */ #rows = [];
  /** @type {TimeSpan} */ #axis = {from: 0, to: 1};
  /** @type {TimeSpan | null} */ #part = null;
  /** @type {number | null} Where in the window a drag began. */ #dragX = null;
  #cursor = 0;
  #painted = '';

  #count = element('span', {id: 'lane-count', className: 'muted'});
  #legend = element('div', 'lane-legend');
  #range = element('output', {id: 'part', className: 'clipped hint'});
  #zoom = button({id: 'zoom-part', className: 'link'}, () => navigate({part_axis: currentView().part}), 'Zoom in');
  #clear = button({id: 'clear-part', className: 'link'}, () => navigate({part: '', part_axis: ''}), 'Clear');
  #search = searchField('lane-search', 'Filter threads');
  #size = button({id: 'lanes-size', className: 'link'}, () => navigate({lanes: currentView().lanes ? '' : 'tall'}));
  #names = element('div', 'lane-names');
  #canvas = element('canvas');
  #inSight = element('div', 'lanes-in-sight', this.#names, this.#canvas);
  #band = element('div', 'band');
  #track = element('div', {id: 'lane-track'}, this.#band);
  #extent = element('div', 'lanes-extent', this.#inSight, this.#track);
  #list = element('div', {id: 'lane-list', tabIndex: 0, role: 'application',
    ariaLabel: 'Threads over time. Up and down choose a thread, and Enter follows its longest wait. ' +
        'Left and right move the range, with Shift they resize it, and Escape clears it.'}, this.#extent);
  #ticks = element('div', 'lane-ticks');
  #tooltip = new Tooltip();
  root = element('section', {id: 'lanes', hidden: true},
      element('div', 'heading', element('h2', '', 'Threads'), this.#count, this.#legend, this.#range, this.#zoom,
          this.#clear, this.#size, this.#search),
      this.#list, this.#ticks, this.#tooltip.root);

  constructor() {
    bindField(this.#search, 'threads');
    this.#track.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      this.#dragX = event.clientX;
      this.#track.setPointerCapture(event.pointerId);
      this.#onMove(event);  // A finger cannot hover.
    });
    this.#track.addEventListener('pointermove', (event) => this.#onMove(event));
    this.#track.addEventListener('pointerup', (event) => this.#onRelease(event));
    this.#track.addEventListener('lostpointercapture', () => {
      this.#dragX = null;
      this.#showPart(this.#part);
    });
    this.#track.addEventListener('pointerleave', () => this.#tooltip.hide());
    this.#list.addEventListener('blur', () => this.#tooltip.hide());
    this.#list.addEventListener('keydown', (event) => this.#onKey(event));
    this.#list.addEventListener('scroll', () => this.#paint());
    this.#tooltip.root.ariaLive = 'polite';
    new ResizeObserver(() => this.#paint()).observe(this.#list);
    onThemeChange(() => this.#paint());
  }

  focus() {
    this.#list.focus();
  }

  /**
   * @param {import('../common/profile.js').Profile | null} profile The whole recording.
   * @param {import('../page/view.js').View} view
   */
  show(profile, view) {
    if (profile !== this.#lanes?.profile) {
      this.#lanes = profile?.moments ? new Lanes(profile) : null;
      this.#painted = '';
      fill(this.#legend, stateLegend([Object.fromEntries([...this.#lanes?.states ?? []].map((state) => [state, 1]))]));
    }
    this.root.hidden = !this.#lanes?.all.length;
    if (!profile?.moments || !this.#lanes) return;
    const {seconds} = profile.moments;
    const zoomed = parsePart(view.part_axis, seconds);
    this.#axis = zoomed ?? {from: 0, to: seconds};
    this.#part = parsePart(view.part, seconds);
    this.#showPart(this.#part);
    this.#zoom.hidden = !this.#part || view.part === view.part_axis;
    this.#clear.hidden = !this.#part && !zoomed;
    this.root.classList.toggle('tall', Boolean(view.lanes));
    fill(this.#size, view.lanes ? 'Fewer' : 'More');
    if (this.#search.value !== view.threads) this.#search.value = view.threads;
    this.#showRows(this.#lanes.all, view.threads.trim());
    this.#paint();
  }

  /**
   * @param {Lane[]} all
   * @param {string} query
   */
  #showRows(all, query) {
    const isMatch = compileQuery(query);
    this.#rows = !query ? all : all.filter(({labels}) =>
      ['thread', 'process', 'service_name', 'tid', 'pid'].some((key) => isMatch(labels.get(key) ?? '')));
    if (this.#cursor >= this.#rows.length) this.#cursor = 0;
    fill(this.#count, query ? `${this.#rows.length} of ${all.length}` : String(all.length));
    this.#count.title = formatCount(all.length, 'thread');
    this.#extent.style.setProperty('--count', String(this.#rows.length));
  }

  /** @param {TimeSpan | null} part */
  #showPart(part) {
    this.#band.hidden = !part || part.to <= this.#axis.from || part.from >= this.#axis.to;
    if (part) placeOnAxis(this.#band, part, this.#axis);
    this.#range.classList.toggle('muted', !part);
    fill(this.#range, part ? formatPart(part) : 'Drag to choose a range');
  }

  /** The style sheets set it, for the kind of screen. */
  #laneHeight() {
    return parseFloat(getComputedStyle(this.#list).getPropertyValue('--lane-height'));
  }

  /** Only the lanes in sight are drawn. */
  #paint() {
    const [lanes, width] = [this.#lanes, this.#track.clientWidth];
    if (!lanes || width === 0) return;
    const height = this.#laneHeight();
    const first = Math.floor(this.#list.scrollTop / height);
    const rows = this.#rows.slice(first, first + Math.ceil(this.#list.clientHeight / height) + 1);
    this.#size.hidden = !currentView().lanes && this.#list.scrollHeight <= this.#list.clientHeight;
    const scene = JSON.stringify([this.#axis, width, height, first, rows.length, this.#cursor, this.#search.value,
      document.documentElement.dataset.theme]);
    if (scene === this.#painted) return;
    this.#painted = scene;
    this.#inSight.style.top = `${first * height}px`;
    fill(this.#names, ...rows.map(({labels}, index) => {
      const name = threadName(labels.get('thread') || '[no name]');
      for (const part of [name, ...name.children]) part.removeAttribute('title');
      return element('div', {className: first + index === this.#cursor ? 'cursor' : '', title: printable(describeLane(labels))}, name);
    }));
    paintLanes(this.#canvas, rows.map((lane) => lanes.sharesOf(lane, this.#axis, width)), height);
    this.#ticks.style.width = `${width}px`;
    fill(this.#ticks, ...offsetTicks(this.#axis, width));
  }

  /** @param {number} x In the window. */
  #timeAt(x) {
    const {left, width} = this.#track.getBoundingClientRect();
    const {from, to} = this.#axis;
    return from + Math.min(Math.max((x - left) / width, 0), 1) * (to - from);
  }

  /** @param {PointerEvent} event */
  #stintAt({clientX, clientY}) {
    const lane = this.#rows[Math.floor((clientY - this.#track.getBoundingClientRect().top) / this.#laneHeight())];
    const [from, to] = [-POINTING_PIXELS, POINTING_PIXELS].map((offset) => this.#timeAt(clientX + offset));
    return lane && this.#lanes?.longestIn(lane, {from, to});
  }

  /** @param {PointerEvent} event */
  #draggedPart({clientX}) {
    if (this.#dragX === null || Math.abs(clientX - this.#dragX) < MIN_DRAG_PIXELS) return null;
    const [from, to] = [this.#dragX, clientX].sort((a, b) => a - b).map((x) => this.#timeAt(x));
    return {from, to};
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const dragged = this.#draggedPart(event);
    if (dragged) this.#showPart(dragged);
    const stint = !dragged && this.#stintAt(event);
    if (!stint || !this.#lanes) return this.#tooltip.hide();
    this.#tooltip.place(event.clientX, event.clientY, ...describeStint(this.#lanes.profile, stint, FOR_FINGERS ? 'Tap' : 'Click'));
  }

  /** @param {PointerEvent} event */
  #onRelease(event) {
    if (this.#dragX === null) return;
    const dragged = this.#draggedPart(event);
    if (dragged) return navigate({part: encodePart(dragged)});
    const stint = this.#stintAt(event);
    this.#tooltip.hide();
    if (stint && this.#lanes) openStint(this.#lanes.profile, stint);
  }

  /** The longest wait that matters in the range, or else whatever fills most of it. */
  #stintAtCursor() {
    const [lane, span] = [this.#rows[this.#cursor], this.#part ?? this.#axis];
    if (!lane || !this.#lanes) return null;
    return this.#lanes.longestIn(lane, span, ({state}) => !['running', 'idle'].includes(STATES[state].name)) ??
        this.#lanes.longestIn(lane, span);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.#lanes) return;
    const page = Math.floor(this.#list.clientHeight / this.#laneHeight());
    const lanes = {ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity}[event.key];
    const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    if (!lanes && !direction && event.key !== 'Enter' && event.key !== 'Escape') return;
    event.preventDefault();
    this.#tooltip.hide();
    if (event.key === 'Escape') return navigate({part: '', part_axis: ''});
    if (lanes) this.#moveCursor(lanes);
    if (direction) this.#movePart(direction, event.shiftKey);
    const stint = this.#stintAtCursor();
    if (!stint) return;
    if (event.key === 'Enter') return openStint(this.#lanes.profile, stint);
    const {left, top, width} = this.#track.getBoundingClientRect();
    const share = Math.max((stint.from - this.#axis.from) / (this.#axis.to - this.#axis.from), 0);
    this.#tooltip.place(left + share * width, top + (this.#cursor + 0.5) * this.#laneHeight(),
        ...describeStint(this.#lanes.profile, stint, 'Enter'));
  }

  /** @param {number} lanes */
  #moveCursor(lanes) {
    this.#cursor = Math.max(0, Math.min(this.#cursor + lanes, this.#rows.length - 1));
    const [height, {scrollTop, clientHeight}] = [this.#laneHeight(), this.#list];
    const top = this.#cursor * height;
    this.#list.scrollTop = Math.min(top, Math.max(scrollTop, top + height - clientHeight));
    this.#paint();
  }

  /**
   * @param {number} direction
   * @param {boolean} resizes Moves only its end.
   */
  #movePart(direction, resizes) {
    const axis = this.#axis;
    const stride = Math.max(Math.round(50 * (axis.to - axis.from)) / 1000, SHORTEST_PART);
    if (!this.#part) return navigate({part: encodePart({from: axis.from, to: axis.from + 2 * stride})});
    const {from, to} = this.#part;
    const least = resizes ? Math.min(stride - (to - from), 0) : Math.min(axis.from - from, 0);
    const shift = Math.min(Math.max(direction * stride, least), Math.max(axis.to - to, 0));
    navigate({part: encodePart({from: resizes ? from : from + shift, to: to + shift})});
  }
}
