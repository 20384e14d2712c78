import type { TimeRange } from '@grafana/data';
import { Combobox, type ComboboxOption, InlineField, Input, MultiCombobox, RadioButtonGroup } from '@grafana/ui';
import React, { useId } from 'react';

import type { DataSource } from './DataSource';
import type { Choices, ListField, Query, TextField } from './model';

export const labelWidth = 18;

/** What every field of an editor needs. */
export interface Form {
  query: Query;
  change: (fields: Partial<Query>) => void;
  datasource: DataSource;
  range?: TimeRange;
}

interface FieldProps<Field> {
  form: Form;
  field: Field;
  label: string;
  tooltip?: string;
}

/** Turns "largestOnNumaNode" into "Largest on NUMA node". */
export function option<Value extends string>(value: Value): { value: Value; label: string } {
  const words = value.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace('numa', 'NUMA');
  return { value, label: words.charAt(0).toUpperCase() + words.slice(1) };
}

export function Text({ form, field, label, tooltip, placeholder }: FieldProps<TextField> & { placeholder: string }) {
  const id = useId();
  const saved = form.query[field] ?? '';
  const save = (text: string) => text.trim() !== saved && form.change({ [field]: text.trim() || undefined });
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} htmlFor={id}>
      <Input
        id={id}
        key={saved}
        width={28}
        defaultValue={saved}
        placeholder={placeholder}
        onBlur={(event) => save(event.currentTarget.value)}
        onKeyDown={(event) => event.key === 'Enter' && save(event.currentTarget.value)}
      />
    </InlineField>
  );
}

export function Choice<Field extends keyof Choices>(
  { form, field, label, tooltip, values }: FieldProps<Field> & { values: ReadonlyArray<Choices[Field]> }
) {
  const id = useId();
  const options = values.map(option<string>);
  const value = form.query[field] ?? values[0];
  const choose = (chosen: string) => form.change({ [field]: chosen });
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} htmlFor={id}>
      {values.length <= 3 ? (
        <RadioButtonGroup id={id} aria-label={label} options={options} value={value} onChange={choose} />
      ) : (
        <Combobox id={id} width={28} options={options} value={value} onChange={(chosen) => choose(chosen.value)} />
      )}
    </InlineField>
  );
}

/** Takes any text, and suggests what the variable query `suggest` lists. */
export function List(
  { form, field, label, tooltip, placeholder, suggest }: FieldProps<ListField> & { placeholder: string; suggest?: Partial<Query> }
) {
  const id = useId();
  const options = async (typed: string): Promise<ComboboxOption[]> => {
    const names = suggest ? await form.datasource.names(suggest, form.range) : [];
    return names.filter((name) => name.toLowerCase().includes(typed.toLowerCase())).map(verbatim);
  };
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} htmlFor={id}>
      <MultiCombobox
        id={id}
        width={56}
        createCustomValue
        placeholder={placeholder}
        options={options}
        value={(form.query[field] ?? []).map(verbatim)}
        onChange={(chosen) => form.change({ [field]: chosen.map(({ value }) => value) })}
      />
    </InlineField>
  );
}

function verbatim(value: string): ComboboxOption {
  return { value, label: value };
}

export function LabelSelector({ form }: { form: Form }) {
  return <Text form={form} field="labelSelector" label="Label selector" placeholder="rack=r1,!spot" />;
}

export function GroupBy({ form }: { form: Form }) {
  const tooltip = "namespace, a level of the first topology, or one of the server's group labels";
  return <Text form={form} field="groupBy" label="Group by" placeholder="namespace" tooltip={tooltip} />;
}
