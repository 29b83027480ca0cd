// Makes a scene of a dashboard's JSON, as Grafana does.
import {ThemeContext} from '@grafana/data';
import {initPluginTranslations} from '@grafana/i18n';
import {config, setPluginImportUtils} from '@grafana/runtime';
import * as scenes from '@grafana/scenes';
import {GlobalStyles} from '@grafana/ui';
import {createElement as h} from 'react';
import {createRoot} from 'react-dom/client';
import {BrowserRouter} from 'react-router-dom';
import {registerPanels} from './panels.js';
import {setUpRuntime} from './runtime.js';

const {board} = window;
const parameters = new URLSearchParams(location.search);

function variableOf({type, current = {}, multi, ...rest}) {
  const given = parameters.get(`var-${rest.name}`);
  const state = {...rest, ...current, ...given && {value: given, text: given}, isMulti: multi, options: []};
  if (type === 'datasource') return new scenes.DataSourceVariable({...state, pluginId: rest.query});
  return new {query: scenes.QueryVariable, custom: scenes.CustomVariable, textbox: scenes.TextBoxVariable}[type](state);
}

function gridItemOf({type, title, description, gridPos: {x, y, w, h}, ...panel}) {
  if (type === 'row') return new scenes.SceneGridRow({title, y, children: []});
  const $data = new scenes.SceneDataTransformer({
    transformations: panel.transformations ?? [],
    $data: new scenes.SceneQueryRunner({
      datasource: panel.datasource, queries: panel.targets, minInterval: panel.interval, maxDataPointsFromWidth: true}),
  });
  const {options = {}, fieldConfig = {defaults: {}, overrides: []}} = panel;
  return new scenes.SceneGridItem({x, y, width: w, height: h,
    body: new scenes.VizPanel({pluginId: type, title, description, options, fieldConfig, $data})});
}

async function main() {
  await initPluginTranslations('everflame');
  setPluginImportUtils({getPanelPluginFromCache: () => undefined});
  registerPanels();
  const scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange({...board.time, ...Object.fromEntries(parameters)}),
    $variables: new scenes.SceneVariableSet({variables: board.templating.list.map(variableOf)}),
    controls: [new scenes.VariableValueSelectors({}), new scenes.SceneControlsSpacer(), new scenes.SceneTimePicker({})],
    body: new scenes.SceneGridLayout({children: board.panels.map(gridItemOf)}),
  });
  setUpRuntime(() => scene);

  const panels = scenes.sceneGraph.findAllObjects(scene, (each) => each instanceof scenes.VizPanel).map(({state}) => state);
  window.hasLoaded = () => panels.every(({$data}) => ['Done', 'Error'].includes($data.state.data?.state));
  window.panelErrors = () => [
    ...scene.state.$variables.state.variables.flatMap(({state}) => state.error ? `${state.name}: ${state.error}` : []),
    ...panels.flatMap(({title, $data}) => ($data.state.data?.errors ?? []).map(({message}) => `${title}: ${message}`))];
  createRoot(document.getElementById('root')).render(
      h(BrowserRouter, {}, h(ThemeContext.Provider, {value: config.theme2}, h(GlobalStyles),
          h('div', {style: {padding: 16}}, h('h4', {}, board.title), h(scene.Component, {model: scene})))));
}

main();
