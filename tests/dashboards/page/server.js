// Stands in for Grafana's server: it runs the queries, and makes the frames that its data sources do.
import {rangeUtil} from '@grafana/data';

const SCRAPE_SECONDS = 30;  // Of the chart's PodMonitor.
const MIN_STEP_SECONDS = 10;  // Of the chart's data source.

async function ask(url, body) {
  const response = await fetch(url, body && {method: 'POST', body: JSON.stringify(body)});
  const json = await response.json();
  if (!response.ok) throw new Error(json.error ?? json.message);
  return json;
}

const frameOf = (schema, fields, values) => ({schema: {...schema, fields}, data: {values}});

async function askPrometheus(query, from, to) {
  const least = query.interval ? rangeUtil.intervalToSeconds(query.interval) : SCRAPE_SECONDS;
  const step = Math.max(query.intervalMs / 1000, least);
  const own = {interval: step, range: (to - from) / 1000, rate_interval: Math.max(step + least, 4 * least)};
  const text = query.expr.replace(/\$__(\w+)/g, (_, name) => `${Math.round(own[name])}s`);
  const aligned = (ms) => Math.floor(ms / 1000 / step) * step;
  const {data} = await ask(query.instant ?
    `/prometheus/api/v1/query?${new URLSearchParams({query: text, time: to / 1000})}` :
    `/prometheus/api/v1/query_range?${new URLSearchParams({query: text, start: aligned(from), end: aligned(to), step})}`);
  return data.result.map(({metric: labels, value, values = [value]}) => {
    const legend = query.legendFormat === '__auto' ? undefined :
      query.legendFormat.replace(/{{(\w+)}}/g, (_, name) => labels[name] ?? '');
    return frameOf({refId: query.refId, meta: {custom: {resultType: data.resultType}}},
        [{name: 'Time', type: 'time', config: {interval: step * 1000}},
          {name: 'Value', type: 'number', labels, config: {displayNameFromDS: legend}}],
        [values.map(([time]) => time * 1000), values.map(([, number]) => Number(number))]);
  });
}

/** A row for each box, callers before their callees. */
function flameFrame({names, levels}, unit) {
  const boxes = levels.flatMap(({values}, level) => {
    let right = 0;
    return Array.from({length: values.length / 4}, (_, i) => {
      const [gap, value, self, name] = values.slice(4 * i, 4 * i + 4).map(Number);
      right += gap + value;
      return {left: right - value, level, value, self, label: names[name]};
    });
  }).sort((a, b) => a.left - b.left || a.level - b.level);
  const fields = [{name: 'level', type: 'number'}, {name: 'value', type: 'number', config: {unit}},
    {name: 'self', type: 'number', config: {unit}}, {name: 'label', type: 'string'}];
  return frameOf({name: 'response'}, fields, fields.map(({name}) => boxes.map((box) => box[name])));
}

async function askAgent(query, start, end) {
  const [, name, sampleUnit] = query.profileTypeId.split(':');
  const unit = {nanoseconds: 'ns', count: 'short'}[sampleUnit] ?? sampleUnit;
  const call = (method, more) => ask(`/agent/querier.v1.QuerierService/${method}`,
      {profileTypeID: query.profileTypeId, labelSelector: query.labelSelector, start, end, ...more});
  if (query.queryType === 'profile') {
    const {flamegraph} = await call('SelectMergeStacktraces', {maxNodes: query.maxNodes});
    return flamegraph ? [flameFrame(flamegraph, unit)] : [];
  }
  const step = Math.max(query.intervalMs / 1000, MIN_STEP_SECONDS);
  const {series = []} = await call('SelectSeries', {groupBy: query.groupBy, limit: query.limit, step});
  // Recent versions turn the sums into rates.
  const [rateUnit, divisor] = name === 'cpu' ? ['cores', step * 1e9] : [unit === 'bytes' ? 'binBps' : unit, step];
  return series.map(({labels = [], points}) => frameOf({name: 'series', refId: query.refId},
      [{name: 'time', type: 'time'}, {name, type: 'number', config: {unit: rateUnit},
        labels: Object.fromEntries(labels.map((label) => [label.name, label.value]))}],
      [points.map(({timestamp}) => Number(timestamp)), points.map(({value = 0}) => value / divisor)]));
}

/** The body of the response to one of the front end's requests. */
export async function serve({url, params, data}) {
  const [, route] = /resources(\/.*)/.exec(url) ?? [];
  if (route) return ask(`/prometheus${route}${route.includes('?') ? '' : `?${new URLSearchParams(params ?? data)}`}`);
  const results = await Promise.all(data.queries.map(async (query) => {
    const frames = (query.expr ? askPrometheus : askAgent)(query, Number(data.from), Number(data.to));
    return [query.refId, await frames.then((frames) => ({frames}), (error) => ({error: error.message}))];
  }));
  return {results: Object.fromEntries(results)};
}
