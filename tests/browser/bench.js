// How long the HTML page takes to draw and to zoom 100,000 distinct stacks: npm run bench [LOADS]
import {statSync} from 'node:fs';
import {launchBrowser, point} from './browser.js';
import {writePprof} from './pprof_writer.js';

const STACKS = 100_000;
const FUNCTIONS = 20_000;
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

/** Runs in the page. Times end when the frame that shows the result has been produced. */
function addStopwatches() {
  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
  window.answered = new Promise((resolve) => new MutationObserver((_, observer) => {
    observer.disconnect();
    resolve(nextFrame());
  }).observe(document, {subtree: true, attributeFilter: ['width']}));
  for (const type of ['click', 'keydown']) {
    addEventListener(type, ({timeStamp}) => window.answered = nextFrame().then((end) => end - timeStamp), true);
  }
}

async function measureOnce(browser, url, times) {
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
    times[name].push({elapsed: await page.evaluate(() => window.answered), cpu: await cpuMs() - before});
  };
  await time('draw', () => page.goto(url));
  for (const row of [2, 8, 14, 18]) {
    await point(page, row, 0.5);
    await time('zoom', () => page.mouse.down().then(() => page.mouse.up()));
    if (!page.url().includes('zoom=')) throw new Error(`a click in row ${row} did not zoom`);
    await time('zoom', () => page.keyboard.press('Escape'));
  }
  await time('table', () => page.keyboard.press('f'));
  await page.focus('#search');
  await time('search', () => page.keyboard.press('7'));
  await time('reverse', () => page.click('#reversed'));
  if (problems.length > 0) throw new Error(problems.join('\n'));
  await page.close();
}

const median = (sorted) => sorted[sorted.length >> 1];

const browser = await launchBrowser();
try {
  const url = browser.render('convert', generateProfile());
  const times = {draw: [], zoom: [], search: [], table: [], reverse: []};
  for (let load = 0; load < LOADS; load++) await measureOnce(browser, url, times);
  console.log(`${STACKS} stacks in a page of ${(statSync(new URL(url)).size / 2 ** 20).toFixed(1)} MiB`);
  for (const [name, each] of Object.entries(times)) {
    const [elapsed, cpu] = ['elapsed', 'cpu'].map((clock) => each.map((time) => time[clock]).sort((a, b) => a - b));
    const describe = (sorted) => `median ${median(sorted).toFixed(0)} ms, worst ${sorted.at(-1).toFixed(0)} ms`;
    const target = name in TARGET_MS ? ` (target ${TARGET_MS[name]} ms)` : '';
    console.log(`${name}${target}: ${describe(elapsed)}; CPU time of the page's thread: ${describe(cpu)}`);
    if (median(elapsed) >= TARGET_MS[name]) process.exitCode = 1;
  }
} finally {
  await browser.close();
}
