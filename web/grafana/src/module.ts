import { DataSourcePlugin } from '@grafana/data';

import { ConfigEditor } from './ConfigEditor';
import { DataSource } from './DataSource';
import type { Query, Secrets, Settings } from './model';
import { QueryEditor } from './QueryEditor';

export const plugin = new DataSourcePlugin<DataSource, Query, Settings, Secrets>(DataSource)
  .setConfigEditor(ConfigEditor)
  .setQueryEditor(QueryEditor);
