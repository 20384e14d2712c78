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

import { listFields, type NameSource, type Query, type Settings, textFields } from './model';
import { VariableEditor } from './VariableEditor';

export class DataSource extends DataSourceWithBackend<Query, Settings> implements NameSource {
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

  /** Returns the values that a dashboard variable with this query would offer. */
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

/**
 * Expands the dashboard variables in one entry of a list field.
 * An entry that is only a variable becomes one entry for each of the variable's values.
 * A value may contain commas, so the text is never split.
 */
function expand(entry: string, scopedVars: ScopedVars): string[] {
  const isOnlyVariable = /^\$(\w+|\{\w+\})$/.test(entry);
  if (!isOnlyVariable) {
    return [getTemplateSrv().replace(entry, scopedVars, 'csv')];
  }
  let values: string[] = [];
  const text = getTemplateSrv().replace(entry, scopedVars, (value: string | string[]) => {
    values = [value].flat().map(String);
    return values.join(',');
  });
  // The backend reads an empty list as "all", so a variable without values still gives one entry.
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

  // This is an arrow function because Grafana may call query without binding `this`.
  query = (request: DataQueryRequest<Query>): Observable<DataQueryResponse> =>
    this.source.query({ ...request, targets: request.targets.map(asVariable) });
}
