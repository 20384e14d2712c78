import assert from 'node:assert/strict';
import { after, afterEach, beforeEach, test } from 'node:test';

import { libraries, plugin, testing, window } from './grafana.js';

const { react: React, rxjs, '@grafana/data': data, '@grafana/runtime': runtime } = libraries;
const { cleanup, fireEvent, render, screen } = testing;

// Grafana's server and its variables are not in the libraries, so these two stand in for them.
const variables = { node: ['a', 'b,c'], rack: ['r1', 'r2'], cpus: '4', none: [] };
runtime.setTemplateSrv({
  replace: (text, _, format) =>
    text.replace(/\$\{?(\w+)\}?/g, (whole, name) => {
      if (!(name in variables)) {
        return whole;
      }
      return format === 'csv' ? String(variables[name]) : format(variables[name]);
    }),
});
let sent;
runtime.setBackendSrv({
  fetch: (request) => {
    sent.push(...request.data.queries);
    const frames = [{ schema: { fields: [{ name: 'text', type: 'string' }] }, data: { values: [['gpu.big', '<b>gpu</b>']] } }];
    return rxjs.of({ status: 200, data: { results: { [request.data.queries[0].refId]: { frames } } } });
  },
});
runtime.setDataSourceSrv({ getInstanceSettings: () => undefined });

const datasource = new plugin.DataSourceClass({ id: 1, uid: 'headroom', type: 'headroom-capacity-datasource', jsonData: {}, meta: {} });

let complaints;
beforeEach((t) => {
  sent = [];
  complaints = t.mock.method(console, 'error');
});
afterEach(() => {
  cleanup();
  assert.equal(complaints.mock.callCount(), 0);
});
after(() => window.close());

/** Renders an editor whose changes come back to it, and returns what it has stored. */
function edit(Editor, valueProp, changeProp, initial) {
  const state = { runs: 0 };
  function Host() {
    const [value, setValue] = React.useState(initial);
    state.json = JSON.parse(JSON.stringify(value));
    return React.createElement(Editor, { [valueProp]: value, [changeProp]: setValue, datasource, onRunQuery: () => state.runs++ });
  }
  render(React.createElement(Host));
  return state;
}
const editQuery = (query) => edit(plugin.components.QueryEditor, 'query', 'onChange', query);
const editSettings = (options) => edit(plugin.components.ConfigEditor, 'options', 'onOptionsChange', options);
const field = (label) => screen.getByLabelText(new RegExp(`^${label}`), { selector: 'input:not([type=radio]), textarea' });

function type(label, value) {
  const input = field(label);
  fireEvent.change(input, { target: { value } });
  fireEvent.blur(input);
}

async function pick(label, option) {
  fireEvent.click(field(label));
  fireEvent.click(await screen.findByRole('option', { name: option, hidden: true }, { timeout: 30_000 }));
}

test('the module is a backend data source', () => {
  assert.ok(plugin instanceof data.DataSourcePlugin);
  assert.ok(datasource instanceof runtime.DataSourceWithBackend);
});

test('the config editor keeps secrets in the secure settings alone', () => {
  const state = editSettings({ url: '', jsonData: {}, secureJsonFields: {} });
  type('URL', 'https://headroom:19411');
  type('Token', 'secret');
  type('CA certificate', 'PEM');
  type('Timeout', '90');
  assert.equal(field('Token').type, 'password');
  assert.deepEqual(state.json, {
    url: 'https://headroom:19411',
    jsonData: { tlsAuthWithCACert: true, timeout: 90 },
    secureJsonData: { token: 'secret', tlsCACert: 'PEM' },
    secureJsonFields: { token: false, tlsCACert: false },
  });
});

test('resetting the certificate leaves the token', () => {
  const state = editSettings({ url: '', jsonData: { tlsAuthWithCACert: true }, secureJsonFields: { token: true, tlsCACert: true } });
  fireEvent.click(screen.getAllByRole('button', { name: 'Reset' })[1]);
  assert.deepEqual(state.json, {
    url: '',
    jsonData: { tlsAuthWithCACert: false },
    secureJsonData: { tlsCACert: '' },
    secureJsonFields: { token: true, tlsCACert: false },
  });
});

for (const [name, label, text, want] of [
  ['Availability', 'Memory each', '8Gi', { queryType: 'availability', companionMemory: '8Gi' }],
  ['Series', 'Group by', ' namespace ', { queryType: 'series', groupBy: 'namespace' }],
  ['Fits', 'Manifest', 'kind: Pod\n', { queryType: 'fits', manifest: 'kind: Pod\n' }],
  ['NUMA nodes', 'Label selector', 'rack=r1', { queryType: 'numaNodes', labelSelector: 'rack=r1' }],
  ['Devices', 'Label selector', 'rack=r1', { queryType: 'devices', labelSelector: 'rack=r1' }],
  ['Distances', 'Topology', 'nvlink', { queryType: 'distances', topology: 'nvlink' }],
  ['Variable', 'Label selector', '!spot', { queryType: 'variable', labelSelector: '!spot' }],
]) {
  test(`the query editor writes a query of the type ${name}`, () => {
    const state = editQuery({ refId: 'A', queryType: 'foreign', figure: 'free' });
    fireEvent.click(screen.getByRole('radio', { name }));
    type(label, text);
    assert.deepEqual(state.json, { refId: 'A', ...want });
    assert.equal(state.runs, 2);
  });
}

test('the query editor suggests classes as text, and sets choices', async () => {
  const state = editQuery({ refId: 'A', classes: ['$class'] });
  await pick('Figure', 'Largest on NUMA node');
  fireEvent.click(screen.getByRole('radio', { name: 'Table' }));
  await pick('Classes', '<b>gpu</b>');
  assert.deepEqual(state.json, { refId: 'A', classes: ['$class', '<b>gpu</b>'], figure: 'largestOnNumaNode', format: 'table' });
  assert.equal(sent[0].list, 'classes');
});

test('a list takes what is typed', async () => {
  const state = editQuery({ refId: 'A', queryType: 'fits' });
  fireEvent.click(field('Devices'));
  fireEvent.change(field('Devices'), { target: { value: 'example.com/gpu=2' } });
  fireEvent.click(await screen.findByRole('option', { name: /gpu=2/, hidden: true }, { timeout: 30_000 }));
  assert.deepEqual(state.json.devices, ['example.com/gpu=2']);
});

test('a new variable is edited and run', async () => {
  const state = edit(datasource.variables.editor, 'query', 'onChange', '');
  await pick('List', 'Label values');
  type('Label$', 'rack');
  assert.deepEqual(state.json, { refId: 'variable', queryType: 'variable', list: 'labelValues', label: 'rack' });

  const { query } = datasource.variables;
  const response = await rxjs.lastValueFrom(query({ targets: [{ labelSelector: 'rack in ($rack)' }], range: data.getDefaultTimeRange() }));
  assert.deepEqual(response.data[0].fields[0].values, ['gpu.big', '<b>gpu</b>']);
  assert.deepEqual([sent[0].queryType, sent[0].labelSelector], ['variable', 'rack in (r1,r2)']);
});

test('variables fill lists by value, and leave a manifest alone', () => {
  const query = { nodes: ['$node', 'd', '$unknown'], classes: ['$none'], devices: ['gpu=${cpus}'], cpu: '$cpus', manifest: 'echo $node' };
  assert.deepEqual(datasource.applyTemplateVariables(query, {}), {
    nodes: ['a', 'b,c', 'd', '$unknown'],
    classes: [''],
    devices: ['gpu=4'],
    cpu: '4',
    manifest: 'echo $node',
  });
});
