// Gives Grafana's libraries the services and registries that its application would.
import * as data from '@grafana/data';
import {PrometheusDatasource} from '@grafana/prometheus';
import * as runtime from '@grafana/runtime';
import {sceneGraph} from '@grafana/scenes';
import {catchError, from, map, of} from 'rxjs';
import {serve} from './server.js';

class Profiles extends runtime.DataSourceWithBackend {
  applyTemplateVariables(query, scopedVars) {
    return {...query, labelSelector: runtime.getTemplateSrv().replace(query.labelSelector, scopedVars)};
  }
}

function addDataSources() {
  const all = [['Prometheus', 'prometheus', PrometheusDatasource], ['Everflame', 'grafana-pyroscope-datasource', Profiles]]
      .map(([name, type, Source]) => {
        const settings = {name, type, uid: name, url: '', jsonData: {}, meta: {id: type}};
        return {settings, source: new Source(settings)};
      });
  const find = (ref) => {
    const uid = runtime.getTemplateSrv().replace(ref?.uid ?? ref);
    return all.find(({settings}) => settings.uid === uid);
  };
  runtime.setDataSourceSrv({
    get: async (ref) => find(ref).source,
    getInstanceSettings: (ref) => find(ref)?.settings,
    getList: ({pluginId}) => all.map(({settings}) => settings).filter(({type}) => type === pluginId),
  });
}

function addFieldOptions() {
  const option = (id, shouldApply = () => true) => ({
    id, path: id, name: id, process: data.identityOverrideProcessor, shouldApply, editor: () => null, override: () => null});
  data.standardFieldConfigEditorRegistry.setInit(() => [
    ...['unit', 'decimals', 'noValue', 'color', 'thresholds', 'mappings', 'links', 'fieldMinMax'].map((id) => option(id)),
    {...option('displayName'), process: data.displayNameOverrideProcessor, settings: {expandTemplateVars: true}},
    ...['min', 'max'].map((id) => option(id, (field) => field.type === 'number'))]);
  data.standardEditorsRegistry.setInit(() => []);
  data.standardTransformersRegistry.setInit(() => [...new Set(Object.values(data.standardTransformers))]
      .map((transformation) => ({id: transformation.id, name: transformation.name, transformation})));
}

export function setUpRuntime(currentScene) {
  runtime.setAppEvents(new data.EventBusSrv());
  runtime.setTemplateSrv({
    replace: (text, scopedVars, format) =>
      text && sceneGraph.interpolate(scopedVars?.__sceneObject?.value.valueOf() ?? currentScene(), text, scopedVars, format),
    getVariables: () => [],
    getAdhocFilters: () => [],
    containsTemplate: (text) => text?.includes('$'),
  });
  runtime.setBackendSrv({fetch: (request) => from(serve(request)).pipe(map((body) => ({status: 200, data: body})))});
  runtime.setRunRequest((source, request, query) => {
    const empty = {series: [], request, timeRange: request.range};
    return from(query ? query(request) : source.query(request)).pipe(
        map(({data: series, errors = []}) =>
          ({...empty, state: errors.length ? 'Error' : 'Done', series, errors})),
        catchError((error) => of({...empty, state: 'Error', errors: [{message: `${error}`}]})));
  });
  addFieldOptions();
  addDataSources();
}
