import type { TimeRange } from '@grafana/data';
import { Combobox, type ComboboxOption, InlineField, Input, MultiCombobox, RadioButtonGroup } from '@grafana/ui';
import React, { type KeyboardEvent, useId } from 'react';

import type { Choices, ListField, NameSource, Query, TextField } from './model';

export const labelWidth = 18;

/** Form holds what every field of an editor needs. */
export interface Form {
  query: Query;
  change: (fields: Partial<Query>) => void;
  datasource: NameSource;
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
  const save = (typed: string) => {
    const text = typed.trim();
    if (text !== saved) {
      form.change({ [field]: text || undefined });
    }
  };
  const saveOnEnter = (event: KeyboardEvent<HTMLInputElement>) => {
    if (event.key === 'Enter') {
      save(event.currentTarget.value);
    }
  };
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} htmlFor={id}>
      <Input
        id={id}
        key={saved}
        width={28}
        defaultValue={saved}
        placeholder={placeholder}
        onBlur={(event) => save(event.currentTarget.value)}
        onKeyDown={saveOnEnter}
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

/** List is a field with several values. It accepts any text, and suggests the names that the variable query `suggest` returns. */
export function List(
  { form, field, label, tooltip, placeholder, suggest }: FieldProps<ListField> & { placeholder: string; suggest?: Partial<Query> }
) {
  const id = useId();
  const options = async (typed: string): Promise<ComboboxOption[]> => {
    const names = suggest ? await form.datasource.names(suggest, form.range) : [];
    return names.filter((name) => name.toLowerCase().includes(typed.toLowerCase())).map(optionAsTyped);
  };
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} htmlFor={id}>
      <MultiCombobox
        id={id}
        width={56}
        createCustomValue
        placeholder={placeholder}
        options={options}
        value={(form.query[field] ?? []).map(optionAsTyped)}
        onChange={(chosen) => form.change({ [field]: chosen.map(({ value }) => value) })}
      />
    </InlineField>
  );
}

function optionAsTyped(value: string): ComboboxOption {
  return { value, label: value };
}

export function LabelSelector({ form }: { form: Form }) {
  return <Text form={form} field="labelSelector" label="Label selector" placeholder="rack=r1,!spot" />;
}

export function GroupBy({ form }: { form: Form }) {
  const tooltip = "namespace, a level of the first topology, or one of the server's group labels. For pending work, namespace or cause";
  return <Text form={form} field="groupBy" label="Group by" placeholder="namespace" tooltip={tooltip} />;
}
