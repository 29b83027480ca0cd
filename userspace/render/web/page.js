// The controls around the flame graph in the self-contained page.
import {CallTree} from './call_tree.js';
import {element, find} from './dom.js';
import {FlameGraph} from './flame_graph.js';
import {FRAME_KINDS, LABEL_KIND, colorOfFrame} from './palette.js';
import {unpackProfile} from './profile.js';
import {formatAmount, formatShare} from './units.js';

const TYPE_TITLES = new Map([
  ['cpu', 'CPU'], ['offcpu', 'Off-CPU'], ['wall', 'Wall'], ['alloc_space', 'Allocations'],
  ['samples', 'Samples'],
]);
const USUAL_GROUPINGS = [['process'], ['thread'], ['state'], ['process', 'thread'],
  ['process', 'state'], ['thread', 'state']];

/** @type {import('./profile.js').PackedProfile} */
const packedProfile = JSON.parse(find('#profile', HTMLScriptElement).text);
const pageProfile = unpackProfile(packedProfile);
const groupings = listGroupings();
const view = {type: packedProfile.defaultType, grouping: 0};
const graphArea = find('#graph', HTMLElement);
const graph = new FlameGraph(graphArea, new CallTree(pageProfile, view.type, []));
const searchBox = find('#search', HTMLInputElement);
const resetButton = find('#reset', HTMLButtonElement);
const systemDark = matchMedia('(prefers-color-scheme: dark)');

function listGroupings() {
  const keys = new Set(pageProfile.labelSets.flatMap((labels) => [...labels.keys()]));
  const usual = USUAL_GROUPINGS.filter((grouping) => grouping.every((key) => keys.has(key)));
  const others = [...keys].filter((key) => !usual.flat().includes(key)).sort();
  return [[], ...usual, ...others.map((key) => [key])];
}

/** @param {import('./profile.js').ValueType} type */
function titleOfType({name}) {
  return TYPE_TITLES.get(name) ?? name;
}

function showFacts() {
  const {startMs, durationNs, comments} = packedProfile;
  const facts = [];
  if (startMs > 0) facts.push(`${new Date(startMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`);
  if (durationNs > 0) facts.push(formatAmount(durationNs, {name: '', unit: 'nanoseconds'}));
  for (const [key, one, many] of [['pid', 'process', 'processes'], ['tid', 'thread', 'threads']]) {
    const {size} = new Set(pageProfile.labelSets.flatMap((labels) => labels.get(key) ?? []));
    if (size > 0) facts.push(`${size} ${size === 1 ? one : many}`);
  }
  find('#facts', HTMLElement).textContent = facts.join(' · ');

  const notes = find('#notes', HTMLDetailsElement);
  notes.hidden = comments.length === 0;
  notes.open = comments.length <= 3;
  find('#notes summary', HTMLElement).textContent = `Notes on this profile (${comments.length})`;
  find('#notes ul', HTMLElement).append(...comments.map((comment) => element('li', '', comment)));
}

function addControls() {
  find('#types', HTMLElement).append(...pageProfile.types.map((type, index) => {
    const total = pageProfile.samples.values[index].reduce((sum, value) => sum + value, 0);
    const amount = type.unit === 'count' ? total.toLocaleString('en-US') : formatAmount(total, type);
    const button = element('button', '', titleOfType(type), element('small', '', amount));
    button.addEventListener('click', () => changeView({type: index}));
    return button;
  }));

  const select = find('#group', HTMLSelectElement);
  select.append(...groupings.map((keys) => element('option', '', keys.join(', ') || 'nothing')));
  select.addEventListener('change', () => changeView({grouping: select.selectedIndex}));
  find('#grouping', HTMLElement).hidden = groupings.length === 1;

  searchBox.addEventListener('input', () => graph.search(searchBox.value));
  resetButton.addEventListener('click', () => {
    graph.zoomTo(0);
    graphArea.focus();
  });
  find('#theme', HTMLElement).addEventListener('click', () => changeTheme(!isDark()));
  systemDark.addEventListener('change', () => changeTheme(systemDark.matches));
  graph.addEventListener('change', showStatus);
  document.addEventListener('keydown', onShortcut);
}

/** @param {Partial<typeof view>} change */
function changeView(change) {
  Object.assign(view, change);
  graph.show(new CallTree(pageProfile, view.type, groupings[view.grouping]));
  showView();
}

function showView() {
  const {tree} = graph;
  document.querySelectorAll('#types button').forEach((button, index) => {
    button.ariaPressed = String(index === view.type);
  });
  const empty = find('#empty', HTMLElement);
  empty.hidden = tree.total[0] > 0;
  graphArea.hidden = !empty.hidden;
  empty.textContent = pageProfile.samples.stack.length > 0 ?
      `This profile has no ${titleOfType(tree.type)} samples. Choose another type above.` :
      'This profile has no samples. The target was idle, or the selector matched nothing.';

  const shown = new Uint8Array(FRAME_KINDS.length);
  for (const frame of tree.frame) shown[tree.frames[frame].kind] = 1;
  find('#legend', HTMLElement).replaceChildren(...FRAME_KINDS.flatMap(({title}, kind) => {
    const swatch = element('i');
    swatch.style.background = colorOfFrame(kind, '', isDark());
    return shown[kind] && kind !== LABEL_KIND ? element('li', '', swatch, title) : [];
  }));
  showStatus();
}

function showStatus() {
  const {tree, zoomed, current, matched} = graph;
  const describe = (/** @type {number} */ amount, /** @type {number} */ whole) =>
    `${formatAmount(amount, tree.type)} (${formatShare(amount, whole)})`;
  find('#status', HTMLElement).replaceChildren(
      element('strong', '', tree.frameOf(current).name), ' ',
      element('span', '', describe(tree.total[current], tree.total[0])));
  find('#matched', HTMLElement).textContent = matched === null ? '' :
      matched === 0 ? 'No match' :
      `Matched ${describe(matched, tree.total[zoomed])}${zoomed > 0 ? ' in the zoom' : ''}`;
  resetButton.disabled = zoomed === 0;
}

function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  showView();
}

/** @param {boolean} dark */
function changeTheme(dark) {
  setTheme(dark);
  graph.paint();
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  const {key, target} = event;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const plain = !modified && target !== searchBox && !(target instanceof HTMLSelectElement);
  if (target === searchBox && (key === 'Escape' || key === 'Enter')) {
    if (key === 'Escape') graph.search(searchBox.value = '');
    graphArea.focus();
  } else if ((plain && key === '/') || ((event.ctrlKey || event.metaKey) && key === 'f')) {
    searchBox.focus();  // The browser's own search cannot see into a canvas.
    searchBox.select();
  } else if (plain && key === 'Escape') {
    graph.zoomTo(0);
  } else if (plain && key === 't') {
    changeView({type: (view.type + 1) % pageProfile.types.length});
  } else if (plain && key === 'c') {
    navigator.clipboard?.writeText(graph.tree.frameOf(graph.current).name);
  } else {
    return;
  }
  event.preventDefault();
}

showFacts();
addControls();
setTheme(systemDark.matches);
graphArea.focus();
