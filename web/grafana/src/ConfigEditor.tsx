import type { DataSourcePluginOptionsEditorProps } from '@grafana/data';
import { Field, Input, SecretInput, SecretTextArea } from '@grafana/ui';
import React, { type FormEvent } from 'react';

import type { Secrets, Settings } from './model';

export function ConfigEditor({ options, onOptionsChange }: DataSourcePluginOptionsEditorProps<Settings, Secrets>) {
  const setSecret = (name: keyof Secrets, value: string) =>
    onOptionsChange({
      ...options,
      // The plugin SDK reads the certificate only when tlsAuthWithCACert is set.
      jsonData: name === 'tlsCACert' ? { ...options.jsonData, tlsAuthWithCACert: value !== '' } : options.jsonData,
      secureJsonData: { ...options.secureJsonData, [name]: value },
      secureJsonFields: { ...options.secureJsonFields, [name]: false },
    });
  const secret = (name: keyof Secrets) => ({
    id: `headroom-${name}`,
    isConfigured: options.secureJsonFields?.[name] ?? false,
    value: options.secureJsonData?.[name] ?? '',
    onChange: (event: FormEvent<HTMLInputElement | HTMLTextAreaElement>) => setSecret(name, event.currentTarget.value),
    onReset: () => setSecret(name, ''),
  });
  const setTimeLimit = (seconds: number) =>
    onOptionsChange({ ...options, jsonData: { ...options.jsonData, timeout: seconds >= 1 ? seconds : undefined } });
  return (
    <>
      <Field label="URL" description="The aggregator's REST address, as the Grafana server reaches it" required>
        <Input
          id="headroom-url"
          width={60}
          value={options.url}
          placeholder="http://localhost:19411"
          onChange={(event) => onOptionsChange({ ...options, url: event.currentTarget.value })}
        />
      </Field>
      <Field label="Token" description="One with the role reader. Leave it empty for an aggregator without authentication">
        <SecretInput {...secret('token')} width={60} autoComplete="new-password" />
      </Field>
      <Field label="CA certificate" description="In PEM. Leave it empty to trust the system's certificates">
        <SecretTextArea {...secret('tlsCACert')} cols={64} rows={6} placeholder="-----BEGIN CERTIFICATE-----" />
      </Field>
      <Field label="Timeout" description="Seconds to wait for one answer">
        <Input
          id="headroom-timeout"
          type="number"
          min={1}
          width={12}
          value={options.jsonData.timeout ?? ''}
          placeholder="30"
          onChange={(event) => setTimeLimit(event.currentTarget.valueAsNumber)}
        />
      </Field>
    </>
  );
}
