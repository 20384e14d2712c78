// @ts-check
// Writes the front end and its metadata: node build.js FOLDER [VERSION]
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { build } from 'esbuild';

const [folder, described = ''] = process.argv.slice(2);
if (!folder) {
  throw new Error('usage: node build.js FOLDER [VERSION]');
}

// Grafana supplies these to an AMD module. React's classic JSX needs no runtime of one React version.
const external = ['react', 'rxjs', '@grafana/data', '@grafana/runtime', '@grafana/ui'];
const names = JSON.stringify(external);
await build({
  entryPoints: ['src/module.ts'],
  outfile: join(folder, 'module.js'),
  bundle: true,
  minify: true,
  format: 'cjs',
  target: 'es2022',
  external,
  banner: { js: `define(${names},(...supplied)=>{const module={},require=name=>supplied[${names}.indexOf(name)];` },
  footer: { js: 'return module.exports});' },
});

// Grafana wants a semantic version, and an untagged checkout is described by its commit alone.
const version = /^v?(\d+\.\d+\.\d+.*)/.exec(described)?.[1] ?? (described ? `0.0.0+${described}` : '0.0.0');
const metadata = await readFile('src/plugin.json', 'utf8');
await writeFile(join(folder, 'plugin.json'), metadata.replace('%VERSION%', version).replace('%TODAY%', new Date().toISOString().slice(0, 10)));
await copyFile('src/logo.svg', join(folder, 'logo.svg'));
