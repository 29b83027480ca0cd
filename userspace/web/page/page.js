// The self-contained page: a profile or a comparison, with its data inside.
import {ChangeList, compareProfile} from '../diff/diff_view.js';
import {element, embedded, find} from '../common/dom.js';
import {FindingsView} from '../findings/findings_view.js';
import {FlamePanel} from '../flame/flame_panel.js';
import {unpackProfile} from '../common/profile.js';
import {ProfileFilter} from '../common/reshape.js';
import {Stage, Tabs, addShortcuts} from './shell.js';
import {ThreadView} from '../threads/thread_view.js';
import {threadsOfProfile} from '../threads/threads.js';
import {formatCount, formatSeconds} from '../common/units.js';
import {currentView, followView} from './view.js';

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

function startPage() {
  /** @type {import('../findings/findings_view.js').Report | null} */
  const report = embedded('report');
  /** @type {import('../diff/diff_view.js').Diff | null} */
  const diff = embedded('diff');
  const unpacked = unpackProfile(embedded('profile'));
  const profile = diff ? compareProfile(unpacked, diff) : unpacked;
  const threads = threadsOfProfile(profile);

  const tabs = new Tabs({flame: 'Flame graph', ...(threads.length > 0 && {threads: 'Threads'}),
    ...(report && {findings: 'Findings'})});
  if (report?.findings.length) tabs.root.lastChild?.appendChild(element('span', 'badge', `${report.findings.length}`));
  tabs.root.hidden = tabs.shortcuts.length === 1;
  const stage = new Stage();
  const [flame, threadView, findings] = [new FlamePanel(), new ThreadView(), new FindingsView()];
  const [changes, filter] = [new ChangeList(), new ProfileFilter()];
  find('header', HTMLElement).append(
      element('p', {id: 'facts', className: 'clipped muted'}, diff ? '' : describeProfile(profile)));
  find('main', HTMLElement).append(tabs.root, stage.root);
  addShortcuts([...(tabs.root.hidden ? [] : tabs.shortcuts), ...flame.shortcuts]);

  followView(() => {
    const view = currentView();
    const tab = tabs.choose(view.view, 'flame');
    if (tab === 'threads') {
      stage.present(threadView, () => threadView.show(threads, view));
    } else if (tab === 'findings' && report) {
      stage.present(findings, () => findings.show(report));
    } else {
      if (diff) changes.show(diff, view);
      stage.present(flame,
          () => flame.show(filter.apply(profile, view.filter), view, {side: diff ? changes.root : undefined}));
    }
  });
}

startPage();
