// Grafana's panels are not published, but the components that they wrap are.
import {getFieldDisplayValues, identityOverrideProcessor, PanelPlugin} from '@grafana/data';
import {FlameGraph} from '@grafana/flamegraph';
import {sceneUtils} from '@grafana/scenes';
import {BigValue, Table, TimeSeries, useTheme2} from '@grafana/ui';
import {createElement as h} from 'react';

function Stat({data, options, fieldConfig, replaceVariables, width, height}) {
  const theme = useTheme2();
  const [{display}] = getFieldDisplayValues({data: data.series, ...options, fieldConfig, replaceVariables, theme});
  return h(BigValue, {value: {...display, title: undefined}, colorMode: 'value', justifyMode: 'auto', ...options,
    width, height, theme});
}

const Graph = ({data, options, timeRange, timeZone, width, height}) =>
  h(TimeSeries, {frames: data.series, structureRev: data.structureRev, legend: {calcs: [], ...options.legend},
    timeRange, timeZone, width, height});

const Rows = ({data, options, width, height}) =>
  h(Table, {data: data.series[0], initialSortBy: options.sortBy, width, height});

function Flames({data}) {
  const theme = useTheme2();
  return h(FlameGraph, {data: data.series[0], getTheme: () => theme, stickyHeader: true});
}

function register(pluginId, Panel, customOptions = []) {
  const OrNoData = (props) => Panel === Stat || props.data.series.some((frame) => frame.length) ? h(Panel, props) :
    h('div', {style: {display: 'grid', placeItems: 'center', height: '100%', opacity: 0.6, fontSize: 18}},
        props.fieldConfig.defaults.noValue ?? 'No data');
  const useCustomConfig = (builder) => customOptions.forEach((path) => builder.addCustomEditor({
    id: path, path, name: path, process: identityOverrideProcessor, shouldApply: ({type}) => type !== 'time'}));
  sceneUtils.registerRuntimePanelPlugin({pluginId, plugin: new PanelPlugin(OrNoData).useFieldConfig({useCustomConfig})});
}

export function registerPanels() {
  register('stat', Stat);
  register('timeseries', Graph, ['drawStyle', 'fillOpacity', 'lineWidth', 'showPoints', 'pointSize', 'stacking',
    'axisLabel', 'axisSoftMax', 'lineStyle', 'insertNulls', 'barAlignment', 'barWidthFactor']);
  register('table', Rows, ['filterable', 'width', 'minWidth', 'cellOptions', 'align']);
  register('flamegraph', Flames);
}
