// node draw.js PROMETHEUS_URL AGENT_URL TOKEN_FILE FOLDER [NAME[?URL-PARAMETERS]]...
// Saves a picture of each dashboard, and fails if a panel has an error. See docs/dashboards.md.
import {existsSync, readdirSync, readFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {basename, join} from 'node:path';
import {fileURLToPath} from 'node:url';
import {build} from 'esbuild';
import {launchBrowser} from '../browser/browser.js';

const HOME = 'http://dashboards.invalid/';  // The browser is given every answer, and needs no network.
const {resolve} = createRequire(import.meta.url);
const here = fileURLToPath(new URL('.', import.meta.url));
const boards = join(here, '../../helm/everflame/files/dashboards');
const icons = join(here, 'node_modules/@grafana/ui/dist/public/img/icons');
const [prometheus, agent, tokenFile, folder, ...chosen] = process.argv.slice(2);
if (!folder) throw new Error('give PROMETHEUS_URL AGENT_URL TOKEN_FILE FOLDER');
const token = readFileSync(tokenFile, 'utf8').trim();

function resolveGrafana(build) {
  build.onResolve({filter: /^(@grafana\/assistant|monaco-)/}, () => ({path: join(here, 'page/left_out.js')}));
  // Each comes as two kinds of module, and breaks if both are bundled.
  build.onResolve({filter: /^@grafana\//}, ({path}) => ({path: resolve(path)}));
}

async function bundle() {
  const {outputFiles} = await build({
    entryPoints: [join(here, 'page/main.js')], bundle: true, write: false, outdir: 'out',
    define: {'global': 'window', 'process.env.NODE_ENV': '"production"'},
    plugins: [{name: 'grafana', setup: resolveGrafana}],
    logLevel: 'error',
  });
  return Object.fromEntries(outputFiles.map((file) => [`/${basename(file.path)}`, file.text]));
}

async function answer(request, files) {
  const {pathname, search} = new URL(request.url());
  const [, server, path] = /^\/(prometheus|agent)(\/.*)/.exec(pathname) ?? [];
  if (server) {
    const response = await fetch((server === 'agent' ? agent : prometheus) + path + search, {
      method: request.method(), body: request.postData(),
      headers: server === 'agent' ? {'Content-Type': 'application/json', 'Authorization': `Bearer ${token}`} : {},
    });
    return {status: response.status, body: await response.text()};
  }
  const weight = {'Inter-Regular.woff2': 400, 'Inter-Medium.woff2': 500}[basename(pathname)];
  if (weight) return {body: readFileSync(resolve(`@fontsource/inter/files/inter-latin-${weight}-normal.woff2`))};
  const icon = pathname.replace(/.*\/img\/icons/, icons);  // The package has only the common ones.
  if (pathname.endsWith('.svg')) {
    return {contentType: 'image/svg+xml', body: existsSync(icon) ? readFileSync(icon) : '<svg></svg>'};
  }
  if (request.isNavigationRequest()) {
    const board = readFileSync(join(boards, `${basename(pathname)}.json`), 'utf8');
    return {contentType: 'text/html; charset=utf-8', body: `<!doctype html><link rel=stylesheet href=/main.css>
      <div id=root></div><script>window.board = ${board};
      window.grafanaBootData = {settings: {featureToggles: {}}, user: {theme: 'dark'}}</script><script src=/main.js></script>`};
  }
  return pathname in files ? {body: files[pathname]} : {status: 404};
}

const files = await bundle();
const browser = await launchBrowser();
try {
  for (const board of chosen.length ? chosen : readdirSync(boards).map((file) => basename(file, '.json'))) {
    const {page, problems} = await browser.newPage(HOME);
    await page.setRequestInterception(true);
    page.on('request', async (request) => request.respond(await answer(request, files)));
    await page.setViewport({width: 1680, height: 4000});
    await page.goto(`${HOME}d/${board}`);
    if (!await page.evaluate(() => 'hasLoaded' in window)) throw new Error(`the page did not start: ${problems}`);
    await page.waitForFunction(() => window.hasLoaded()).catch(() => problems.push('it never finished loading'));
    await page.waitForNetworkIdle({idleTime: 1500});
    await (await page.$('#root')).screenshot({captureBeyondViewport: false, path: join(folder, `${board.split('?')[0]}.png`)});
    problems.push(...await page.evaluate(() => window.panelErrors?.() ?? []));
    console.log([board, ...problems].join('\n  '));
    if (problems.length) process.exitCode = 1;
    await page.close();
  }
} finally {
  await browser.close();
}
