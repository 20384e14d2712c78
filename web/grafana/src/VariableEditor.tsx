import { Stack } from '@grafana/ui';
import React from 'react';

import { Choice, type Form, GroupBy, LabelSelector, Text } from './fields';
import { type NameSource, type Query, variableLists } from './model';

export function VariableFields({ form }: { form: Form }) {
  const list = form.query.list ?? variableLists[0];
  return (
    <>
      <Choice form={form} field="list" label="List" values={variableLists} />
      {list === 'labelValues' && <Text form={form} field="label" label="Label" placeholder="topology.kubernetes.io/zone" />}
      {(list === 'nodes' || list === 'labelValues') && <LabelSelector form={form} />}
      {list === 'groups' && <GroupBy form={form} />}
    </>
  );
}

interface VariableEditorProps {
  /** Grafana passes an empty string as the query of a new variable. */
  query: Query | string;
  onChange: (query: Query) => void;
  datasource: NameSource;
}

export function VariableEditor({ query: stored, onChange, datasource }: VariableEditorProps) {
  const query: Query = typeof stored === 'object' ? stored : { refId: 'variable' };
  const change = (fields: Partial<Query>) => onChange({ ...query, ...fields, queryType: 'variable' });
  return (
    <Stack wrap="wrap" gap={0}>
      <VariableFields form={{ query, change, datasource }} />
    </Stack>
  );
}
