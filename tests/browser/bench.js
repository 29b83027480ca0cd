// How long the HTML page takes to draw and to zoom 100,000 distinct stacks, and to draw and to cut a
// recording of 100,000 moments: npm run bench [LOADS]
import {statSync} from 'node:fs';
import {launchBrowser, point, viewKey} from './browser.js';
import {lanePoint, partOf} from './lane_driver.js';
import {writePprof} from './pprof_writer.js';

const STACKS = 100_000;
const FUNCTIONS = 20_000;
const THREADS = 500;
const MOMENTS = 100_000;
const LOADS = Number(process.argv[2] ?? 5);
const TARGET_MS = {draw: 1000, zoom: 100};

/** Stacks of 20 to 60 frames. Each leaves an earlier one in its inner half, as a program's do. */
function generateProfile() {
  let seed = 1;
  const random = (below) => (seed = (seed * 48271) % 0x7fffffff) % below;
  const stacks = [[]];
  const names = Array.from({length: FUNCTIONS},
      (_, id) => `com.example.p${id % 40}.Class${id % 997}.method${id}@[java:compiled]`);
  const samples = new Map();
  while (samples.size < STACKS) {
    const depth = 20 + random(41);
    const earlier = stacks[random(stacks.length)];
    const stack = earlier.slice(0, Math.min(depth - 1, earlier.length - random(earlier.length / 2 + 1 | 0)));
    while (stack.length < depth) stack.push(random(FUNCTIONS));
    stacks.push(stack);
    samples.set(stack.join(), {stack: stack.map((id) => names[id]), cpu: (1 + random(100)) / 100});
  }
  return writePprof([...samples.values()]);
}

/** For a minute, each thread runs and waits in turn, in 20 stacks. */
function generateRecording() {
  const turns = MOMENTS / THREADS / 2;
  const turn = 60 / turns;
  return writePprof(Array.from({length: THREADS * 20}, (_, id) => {
    const [tid, way] = [Math.floor(id / 20), id % 20];
    const [type, state, offset] = way % 2 ? ['offcpu', 'lock', turn / 2] : ['cpu', 'running', 0];
    const moments = Array.from({length: turns / 10}, (_, each) => [(10 * each + (way >> 1)) * turn + offset, turn / 2]);
    return {stack: Array.from({length: 30}, (_, level) => `f${level}_${level < 20 ? 0 : way}`), [type]: 3, moments,
      labels: {process: 'pool', pid: '1', thread: `task-${tid}`, tid: `${tid + 2}`, state}};
  }), [], 60);
}

/** Runs in the page. Times end when the frame that shows the result has been produced. */
function addStopwatches() {
  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
  window.answered = new Promise((resolve) => new MutationObserver((_, observer) => {
    observer.disconnect();
    resolve(nextFrame());
  }).observe(document, {subtree: true, attributeFilter: ['width']}));
  for (const type of ['pointerup', 'keydown']) {
    addEventListener(type, ({timeStamp}) => window.answered = nextFrame().then((end) => end - timeStamp), true);
  }
}

async function measureOnce(browser, url, steps, times) {
  const {page, problems} = await browser.newPage(url);
  await page.setViewport({width: 1920, height: 1080});
  await page.evaluateOnNewDocument(addStopwatches);
  const session = await page.createCDPSession();
  await session.send('Performance.enable', {timeDomain: 'threadTicks'});
  const cpuMs = async () =>
    1000 * (await session.send('Performance.getMetrics')).metrics.find(({name}) => name === 'ThreadTime').value;
  const time = async (name, action) => {
    const before = name === 'draw' ? 0 : await cpuMs();  // A page that loads gets a new process.
    await action();
    (times[name] ??= []).push({elapsed: await page.evaluate(() => window.answered), cpu: await cpuMs() - before});
  };
  await time('draw', () => page.goto(url));
  await steps(page, time);
  if (problems.length > 0) throw new Error(problems.join('\n'));
  await page.close();
}

async function useGraph(page, time) {
  for (const row of [2, 8, 14, 18]) {
    await point(page, row, 0.5);
    await time('zoom', () => page.mouse.down().then(() => page.mouse.up()));
    if (!await viewKey(page, 'zoom')) throw new Error(`a click in row ${row} did not zoom`);
    await time('zoom', () => page.keyboard.press('Escape'));
  }
  await time('table', () => page.keyboard.press('f'));
  await page.focus('#search');
  await time('search', () => page.keyboard.press('7'));
  await time('reverse', () => page.click('#reversed'));
}

async function useLanes(page, time) {
  await page.mouse.move(...await lanePoint(page, 'task-0', 0.2));
  await page.mouse.down();
  await page.mouse.move(...await lanePoint(page, 'task-0', 0.7));
  await time('cut', () => page.mouse.up());
  if (!await partOf(page)) throw new Error('a drag chose no range');
  await page.focus('#lane-list');
  for (let count = 0; count < 3; count++) await time('scroll', () => page.keyboard.press('PageDown'));
}

const median = (sorted) => sorted[sorted.length >> 1];

async function measure(browser, title, profile, steps) {
  const url = browser.render('convert', profile);
  const times = {};
  for (let load = 0; load < LOADS; load++) await measureOnce(browser, url, steps, times);
  console.log(`${title} in a page of ${(statSync(new URL(url)).size / 2 ** 20).toFixed(1)} MiB`);
  for (const [name, each] of Object.entries(times)) {
    const [elapsed, cpu] = ['elapsed', 'cpu'].map((clock) => each.map((time) => time[clock]).sort((a, b) => a - b));
    const describe = (sorted) => `median ${median(sorted).toFixed(0)} ms, worst ${sorted.at(-1).toFixed(0)} ms`;
    const target = name in TARGET_MS ? ` (target ${TARGET_MS[name]} ms)` : '';
    console.log(`${name}${target}: ${describe(elapsed)}; CPU time of the page's thread: ${describe(cpu)}`);
    if (median(elapsed) >= TARGET_MS[name]) process.exitCode = 1;
  }
}

const browser = await launchBrowser();
try {
  await measure(browser, `${STACKS} stacks`, generateProfile(), useGraph);
  await measure(browser, `${MOMENTS} moments of ${THREADS} threads`, generateRecording(), useLanes);
} finally {
  await browser.close();
}
