import type { QueryEditorProps } from '@grafana/data';
import { InlineField, RadioButtonGroup, Stack, TextArea } from '@grafana/ui';
import React, { type ComponentType, useId } from 'react';

import type { DataSource } from './DataSource';
import { Choice, type Form, GroupBy, LabelSelector, labelWidth, List, option, Text } from './fields';
import {
  availabilityFigures, distanceEnds, fitsFigures, formats, type Query, type QueryType, queryTypes, scopes, seriesFigures, type Settings,
} from './model';
import { VariableFields } from './VariableEditor';

type Props = { form: Form };

const fieldsOf: Record<QueryType, ComponentType<Props>> = {
  availability: Availability,
  series: Series,
  fits: Fits,
  numaNodes: Nodes,
  devices: Devices,
  distances: Distances,
  variable: VariableFields,
};

export function QueryEditor({ query, onChange, onRunQuery, datasource, range }: QueryEditorProps<DataSource, Query, Settings>) {
  const change = (fields: Partial<Query>) => {
    onChange({ ...query, ...fields });
    onRunQuery();
  };
  // A panel that came from another data source may still have that data source's query type.
  const type = queryTypes.find((known) => known === query.queryType) ?? queryTypes[0];
  const Fields = fieldsOf[type];
  return (
    <Stack direction="column" gap={0}>
      <InlineField label="Query" labelWidth={labelWidth}>
        <RadioButtonGroup
          aria-label="Query"
          options={queryTypes.map(option)}
          value={query.queryType || type}
          onChange={(queryType) => change({ queryType, figure: undefined })}
        />
      </InlineField>
      <Stack wrap="wrap" gap={0}>
        <Fields form={{ query, change, datasource, range }} />
      </Stack>
    </Stack>
  );
}

function Layout({ form }: Props) {
  return (
    <>
      <Choice form={form} field="by" label="By" values={scopes} />
      <Choice form={form} field="format" label="Format" values={formats} tooltip="Alerts need numbers. A table has every figure" />
    </>
  );
}

function Availability({ form }: Props) {
  const companion = 'What each device needs beside it to count as usable';
  return (
    <>
      <List form={form} field="classes" label="Classes" placeholder="All" suggest={{ list: 'classes' }} />
      <Text form={form} field="kind" label="Kind" placeholder="Any" tooltip="ResourceClass, DeviceClass or Resource" />
      <Choice form={form} field="figure" label="Figure" values={availabilityFigures} />
      <Layout form={form} />
      <Text form={form} field="companionCpu" label="CPUs each" placeholder="1" tooltip={companion} />
      <Text form={form} field="companionMemory" label="Memory each" placeholder="1Gi" tooltip={companion} />
    </>
  );
}

function Series({ form }: Props) {
  const { groupBy } = form.query;
  return (
    <>
      <List form={form} field="resources" label="Resources" placeholder="All" suggest={{ list: 'resources' }} />
      <Choice form={form} field="figure" label="Figure" values={seriesFigures} tooltip="Pending is what waiting work requested" />
      <GroupBy form={form} />
      {(groupBy || !!form.query.groups?.length) && (
        <List form={form} field="groups" label="Groups" placeholder="All" suggest={{ list: 'groups', groupBy }} />
      )}
      <Text form={form} field="step" label="Step" placeholder="The panel's interval" tooltip="Rounded up to whole hours" />
    </>
  );
}

function Fits({ form }: Props) {
  const id = useId();
  const manifest = form.query.manifest ?? '';
  const saveManifest = (text: string) => {
    if (text !== manifest) {
      form.change({ manifest: text || undefined });
    }
  };
  return (
    <>
      <Text form={form} field="cpu" label="CPUs" placeholder="8" />
      <Text form={form} field="memory" label="Memory" placeholder="32Gi" />
      <List form={form} field="devices" label="Devices" placeholder="nvidia.com/gpu=1" tooltip="NAME=COUNT, of a resource or a class" />
      <Choice form={form} field="figure" label="Figure" values={fitsFigures} tooltip="Possible includes copies that may fail" />
      <Layout form={form} />
      <InlineField label="Manifest" labelWidth={labelWidth} htmlFor={id} tooltip="In place of CPUs, memory and devices">
        <TextArea
          id={id}
          key={manifest}
          cols={70}
          rows={manifest ? 10 : 2}
          defaultValue={manifest}
          placeholder="Kubernetes YAML or JSON"
          onBlur={(event) => saveManifest(event.currentTarget.value)}
        />
      </InlineField>
    </>
  );
}

function NodeList({ form, placeholder }: Props & { placeholder: string }) {
  return <List form={form} field="nodes" label="Nodes" placeholder={placeholder} suggest={{ list: 'nodes' }} />;
}

function Nodes({ form }: Props) {
  return (
    <>
      <NodeList form={form} placeholder="Up to 200" />
      <LabelSelector form={form} />
    </>
  );
}

function DeviceResources({ form }: Props) {
  return <List form={form} field="resources" label="Resources" placeholder="All" tooltip="Such as nvidia.com/gpu" />;
}

function Devices({ form }: Props) {
  return (
    <>
      <Nodes form={form} />
      <DeviceResources form={form} />
    </>
  );
}

function Distances({ form }: Props) {
  const between = form.query.between ?? distanceEnds[0];
  return (
    <>
      <Choice form={form} field="between" label="Between" values={distanceEnds} />
      {between === 'nodes' ? <Nodes form={form} /> : <NodeList form={form} placeholder="One node" />}
      {between === 'nodes' && <Text form={form} field="topology" label="Topology" placeholder="The first that suits" />}
      {between === 'devices' && <DeviceResources form={form} />}
    </>
  );
}
