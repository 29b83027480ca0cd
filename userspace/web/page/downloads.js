// Files that hold what is on the screen.
import {callAgent} from '../app/api.js';
import {diffParameters, requestFor} from '../app/app_views.js';
import {button, element, fill, openViewDialog} from '../common/dom.js';
import {formatPart, parsePart} from '../common/recording_part.js';
import {mayBeIdle, titleOfType} from '../common/sample_types.js';
import {conditionsOf, joinSelectors} from '../common/selector.js';
import {NOT_IDLE} from '../common/states.js';
import {NO_SELECTION, formatSpan} from '../app/time_range.js';
import {encodeView} from './view.js';

/** @typedef {import('../app/time_range.js').TimeSpan} TimeSpan */

/**
 * What is on the screen. Its view has only the keys that are in force, and always a type.
 * @typedef {object} Shown
 * @property {import('./view.js').View} view
 * @property {TimeSpan} range
 * @property {{before: TimeSpan, after: TimeSpan} | null} compared
 */

/** @typedef {{title: string, file: string, path: string, parameters: Record<string, string>}} Download */

const PAGE_DOWNLOAD = ['html', 'Page to mail or attach', 'html'];
const STACK_DOWNLOADS = [
  ['pprof', 'pprof', 'pb.gz'], ['speedscope', 'speedscope', 'speedscope.json'], ['folded', 'Folded stacks', 'folded'],
];
const REPORT_DOWNLOADS = [['text', 'Findings as text', 'txt'], ['json', 'Findings as JSON', 'json']];
const DIFF_DOWNLOADS = [PAGE_DOWNLOAD, ['text', 'Text', 'txt'], ['json', 'JSON', 'json']];
const EMPTY_OPENING_VIEW = '<meta name="view" content="">';

/** @param {import('./view.js').View} view */
function fileStemOf({selector, capture}) {
  const target = conditionsOf(selector).find(({operator}) => operator === '=')?.value ?? '';
  return (capture ? 'capture' : target).replace(/[^\w.-]+/g, '_').replace(/^[_.-]+/, '').slice(0, 40) || 'profile';
}

/**
 * @param {Shown} shown
 * @returns {Download[]}
 */
function downloadsOf({view, range, compared}) {
  const offer = (/** @type {string[][]} */ formats, /** @type {string} */ content,
      /** @type {[string, Record<string, string>]} */ [path, parameters], more = {}) =>
    formats.map(([format, title, extension]) =>
      ({title, file: `${fileStemOf(view)}-${content}.${extension}`, path, parameters: {...parameters, ...more, format}}));
  const {type, by, site} = view;
  if (compared) return offer(DIFF_DOWNLOADS, `${type}-diff`, ['diff', diffParameters(view, compared)]);
  const filter = joinSelectors(view.filter, view.idle && mayBeIdle(type) ? NOT_IDLE : '');
  return [
    // The page narrows the graph by itself, so that its shares are those of the screen.
    ...offer([PAGE_DOWNLOAD], type, requestFor('profile', view, range), {type}),
    ...offer(STACK_DOWNLOADS, type, requestFor('profile', {...view, filter}, range),
        {type, by, site, [view.reversed ? 'callers_of' : 'callees_of']: view.function}),
    ...offer(REPORT_DOWNLOADS, 'findings', requestFor('report', view, range)),
  ];
}

/** @param {Shown} shown */
function describeShown({view, range, compared}) {
  const selector = joinSelectors(view.cause || (view.capture ? '' : view.selector), view.filter);
  const target = view.capture ? `the capture ${selector}` : selector || 'everything';
  const part = view.capture && parsePart(view.part);
  return [
    `${titleOfType(view.type)} of ${target.trim()}`,
    part && formatPart(part),
    !view.capture && (compared ? [compared.after, compared.before] : [range]).map(formatSpan).join(' against '),
    view.idle && mayBeIdle(view.type) && 'without idle time', view.site && `only in ${view.site}`,
    view.function && !compared && `${view.reversed ? 'callers' : 'callees'} of ${view.function}`,
    view.by && `by ${view.by}`,
  ].filter(Boolean).join(' · ');
}

/**
 * A plain link could not carry the token.
 * @param {Download} download
 * @param {import('./view.js').View} view
 */
async function saveDownload({path, parameters, file}, view) {
  const response = await callAgent(path, parameters);
  // The agent has applied the other keys, or they mean nothing to the page.
  const opening = encodeView({...view, ...NO_SELECTION, selector: '', filter: '', capture: '', from: '', to: '',
    before_selector: '', cause: '', part: '', part_axis: '', states: '', targets: ''});
  const content = parameters.format !== 'html' ? await response.blob() : new Blob(
      [(await response.text()).replace(EMPTY_OPENING_VIEW, EMPTY_OPENING_VIEW.replace('""', `"${opening}"`))],
      {type: 'text/html'});
  const href = URL.createObjectURL(content);
  element('a', {href, download: file}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Shown} shown */
export function offerDownloads(shown) {
  const problem = element('p', {className: 'more', role: 'alert'});
  const choices = downloadsOf(shown).map((download) => {
    const choice = button('row', () => {
      choice.disabled = true;
      saveDownload(download, shown.view).then(() => dialog.close(), (error) => {
        choice.disabled = false;
        fill(problem, error.message);
      });
    }, element('span', '', download.title), element('span', 'muted clipped', download.file));
    return choice;
  });
  const dialog = openViewDialog('Download', element('p', 'muted about', describeShown(shown)),
      element('div', {id: 'downloads'}, ...choices), problem);
}
