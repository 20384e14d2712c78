import type { DataSourceJsonData, TimeRange } from '@grafana/data';
import type { DataQuery } from '@grafana/schema';

// The first value of each list is the default, which the backend uses when a query lacks the field.
export const queryTypes = ['availability', 'series', 'fits', 'numaNodes', 'devices', 'distances', 'variable'] as const;
export const availabilityFigures = [
  'usable', 'free', 'total', 'exclusive', 'shared', 'held', 'unhealthy', 'unknown', 'blocked', 'spare', 'largestOnNode', 'largestOnNumaNode',
] as const;
export const seriesFigures = [
  'allocated', 'capacity', 'peak', 'fitsCurrentPods', 'used', 'unknown', 'silent', 'coverage', 'pending', 'pendingPeak',
] as const;
export const fitsFigures = ['count', 'possible'] as const;
export const scopes = ['fleet', 'node'] as const;
export const formats = ['numbers', 'table'] as const;
export const distanceEnds = ['nodes', 'numaNodes', 'devices'] as const;
export const variableLists = ['nodes', 'labelValues', 'classes', 'topologies', 'resources', 'groups'] as const;

// Dashboard variables are expanded in these fields.
export const textFields = [
  'kind', 'companionCpu', 'companionMemory', 'groupBy', 'step', 'cpu', 'memory', 'labelSelector', 'topology', 'label',
] as const;
export const listFields = ['classes', 'resources', 'groups', 'devices', 'nodes'] as const;

export type QueryType = (typeof queryTypes)[number];
export type TextField = (typeof textFields)[number];
export type ListField = (typeof listFields)[number];

export interface Choices {
  figure: (typeof availabilityFigures | typeof seriesFigures | typeof fitsFigures)[number];
  by: (typeof scopes)[number];
  format: (typeof formats)[number];
  between: (typeof distanceEnds)[number];
  list: (typeof variableLists)[number];
}

/** docs/reference/grafana-plugin.md defines each field. */
export interface Query extends DataQuery, Partial<Choices & Record<TextField, string> & Record<ListField, string[]>> {
  queryType?: QueryType;
  manifest?: string;
}

/** NameSource is the part of the data source that the editors use, to suggest names as the user types. */
export interface NameSource {
  names(query: Partial<Query>, range?: TimeRange): Promise<string[]>;
}

export interface Settings extends DataSourceJsonData {
  tlsAuthWithCACert?: boolean;
  timeout?: number;
}

export interface Secrets {
  token?: string;
  tlsCACert?: string;
}
