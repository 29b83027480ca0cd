// The self-contained page: a profile or a comparison, with its data inside.
import {ChangeList, compareProfile} from '../diff/diff_view.js';
import {button, element, embedded, fill, find} from '../common/dom.js';
import {FindingsView} from '../findings/findings_view.js';
import {FlamePanel} from '../flame/flame_panel.js';
import {LaneView} from '../lanes/lane_view.js';
import {unpackProfile} from '../common/profile.js';
import {momentsInRecording, parsePart, partParameters} from '../common/recording_part.js';
import {ProfileFilter} from '../common/reshape.js';
import {Stage, Tabs, addShortcuts} from './shell.js';
import {ThreadView} from '../threads/thread_view.js';
import {threadsOfProfile} from '../threads/threads.js';
import {formatCount, formatSeconds} from '../common/units.js';
import {currentView, followView, navigate} from './view.js';

/** @param {import('../common/profile.js').Profile} profile */
function describeProfile({startMs, durationNs, labelSets}) {
  const facts = [];
  if (startMs > 0) facts.push(`${new Date(startMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`);
  if (durationNs > 0) facts.push(formatSeconds(durationNs / 1e9));
  for (const [key, one, many] of [['pid', 'process', 'processes'], ['tid', 'thread', 'threads']]) {
    const {size} = new Set(labelSets.filter((labels) => labels.has(key))
        .map((labels) => String([key, 'node', 'peer'].map((each) => labels.get(each)))));
    if (size > 0) facts.push(formatCount(size, one, many));
  }
  return facts.join(' · ');
}

/**
 * The page cannot judge a part of the time, so it says how to have that done.
 * @param {HTMLElement} banner
 * @param {import('../app/time_range.js').TimeSpan | null} part
 */
function explainWholeFindings(banner, part) {
  banner.hidden = !part;
  const {from, to} = partParameters(part);
  fill(banner, element('strong', '', 'These findings are about the whole recording.'),
      element('span', 'name muted', 'For those of the range, run ', element('code', '', `everflame report FILE --from ${from} --to ${to}`)),
      button('link', () => navigate({part: '', part_axis: ''}), 'Clear the range'));
}

function startPage() {
  /** @type {import('../findings/findings_view.js').Report | null} */
  const report = embedded('report');
  /** @type {import('../diff/diff_view.js').Diff | null} */
  const diff = embedded('diff');
  const unpacked = unpackProfile(embedded('profile'));
  const profile = diff ? compareProfile(unpacked, diff) : unpacked;
  const threads = threadsOfProfile(profile);
  const lanes = new LaneView();
  document.body.classList.toggle('has-lanes', Boolean(profile.moments));
  const banner = element('p', {id: 'whole-findings', className: 'banner warning', role: 'status'});

  const tabs = new Tabs({flame: 'Flame graph', ...(threads.length > 0 && {threads: 'Threads'}),
    ...(report && {findings: 'Findings'})});
  if (report?.findings.length) tabs.root.lastChild?.appendChild(element('span', 'badge', `${report.findings.length}`));
  tabs.root.hidden = tabs.shortcuts.length === 1;
  const stage = new Stage();
  const [flame, threadView, findings] = [new FlamePanel(), new ThreadView(), new FindingsView()];
  const [changes, filter, cutter] = [new ChangeList(), new ProfileFilter(), new ProfileFilter()];
  find('header', HTMLElement).append(
      element('p', {id: 'facts', className: 'clipped muted'}, diff ? '' : describeProfile(profile)));
  find('main', HTMLElement).append(profile.moments ? lanes.root : '', tabs.root, banner, stage.root);
  addShortcuts([...(tabs.root.hidden ? [] : tabs.shortcuts),
    ...(profile.moments ? [{key: 'l', help: 'Go to the lanes: ← → move, Shift resizes', run: () => lanes.focus()}] : []),
    ...flame.shortcuts]);

  followView(() => {
    const view = currentView();
    const tab = tabs.choose(view.view, 'flame');
    lanes.show(profile, view);
    explainWholeFindings(banner, tab === 'findings' && profile.moments ? parsePart(view.part, profile.moments.seconds) : null);
    if (tab === 'threads') {
      stage.present(threadView, () => threadView.show(threadsOfProfile(cutter.apply(profile, {part: view.part})), view));
    } else if (tab === 'findings' && report) {
      stage.present(findings, () => findings.show(report, momentsInRecording(profile)));
    } else {
      if (diff) changes.show(diff, view);
      stage.present(flame,
          () => flame.show(filter.apply(profile, view), view, {side: diff ? changes.root : undefined}));
    }
  });
}

startPage();
