import {
  CustomVariableSupport,
  type DataQueryRequest,
  type DataQueryResponse,
  type DataSourceInstanceSettings,
  getDefaultTimeRange,
  type ScopedVars,
  type TimeRange,
} from '@grafana/data';
import { DataSourceWithBackend, getTemplateSrv } from '@grafana/runtime';
import { lastValueFrom, type Observable } from 'rxjs';

import { listFields, type Query, type Settings, textFields } from './model';
import { VariableEditor } from './VariableEditor';

export class DataSource extends DataSourceWithBackend<Query, Settings> {
  constructor(settings: DataSourceInstanceSettings<Settings>) {
    super(settings);
    this.variables = new Variables(this);
  }

  override getDefaultQuery(): Partial<Query> {
    return { queryType: 'availability' };
  }

  override applyTemplateVariables(query: Query, scopedVars: ScopedVars): Query {
    const filled = { ...query };
    for (const field of textFields) {
      if (query[field]) {
        filled[field] = getTemplateSrv().replace(query[field], scopedVars, 'csv');
      }
    }
    for (const field of listFields) {
      if (query[field]) {
        filled[field] = query[field].flatMap((entry) => expand(entry, scopedVars));
      }
    }
    return filled;
  }

  /** Returns what a variable with this query would offer. */
  async names(query: Partial<Query>, range: TimeRange = getDefaultTimeRange()): Promise<string[]> {
    const response = await lastValueFrom(
      this.query({
        targets: [asVariable(query)],
        range,
        requestId: `${this.uid}-${query.list}`,
        app: 'headroom',
        interval: '1h',
        intervalMs: 3_600_000,
        scopedVars: {},
        timezone: 'utc',
        startTime: Date.now(),
      })
    );
    const failure = response.errors?.[0];
    if (failure) {
      throw new Error(failure.message);
    }
    return response.data[0]?.fields[0]?.values ?? [];
  }
}

/** Gives one entry for each value of a lone variable. A value may hold commas, so nothing is split. */
function expand(entry: string, scopedVars: ScopedVars): string[] {
  if (!/^\$(\w+|\{\w+\})$/.test(entry)) {
    return [getTemplateSrv().replace(entry, scopedVars, 'csv')];
  }
  let values: string[] = [];
  const text = getTemplateSrv().replace(entry, scopedVars, (value: string | string[]) => {
    values = [value].flat().map(String);
    return values.join(',');
  });
  // An empty list would mean "all".
  return values.length > 0 ? values : [text];
}

function asVariable(query: Partial<Query>): Query {
  return { ...query, refId: query.refId ?? 'variable', queryType: 'variable' };
}

class Variables extends CustomVariableSupport<DataSource, Query> {
  editor = VariableEditor;

  constructor(private readonly source: DataSource) {
    super();
  }

  // Grafana may call this without its object.
  query = (request: DataQueryRequest<Query>): Observable<DataQueryResponse> =>
    this.source.query({ ...request, targets: request.targets.map(asVariable) });
}
