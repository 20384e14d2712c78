// Loads the built front end as Grafana does: through SystemJS, with the real libraries, in a simulated page.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

import { JSDOM } from 'jsdom';

// The libraries look for the page as they load, so they are required after it is there.
const require = createRequire(import.meta.url);
require.extensions['.css'] = () => {};

export const { window } = new JSDOM('<body></body>', { url: 'http://localhost/', pretendToBeVisual: true });
const unobserved = class {
  observe() {}
  unobserve() {}
  disconnect() {}
};
Object.assign(window, {
  ResizeObserver: unobserved,
  IntersectionObserver: unobserved,
  matchMedia: () => ({ matches: false, addEventListener() {}, removeEventListener() {} }),
});
window.HTMLCanvasElement.prototype.getContext = () => ({ measureText: (text) => ({ width: 8 * text.length }) });
// A list draws only the options that it has room for.
for (const size of ['clientHeight', 'clientWidth']) {
  Object.defineProperty(window.HTMLElement.prototype, size, { value: 1000 });
}

for (const name of Object.getOwnPropertyNames(window)) {
  if (!(name in globalThis) || ['Event', 'EventTarget', 'CustomEvent', 'navigator'].includes(name)) {
    Object.defineProperty(globalThis, name, { value: window[name], configurable: true, writable: true });
  }
}

const supplied = ['react', 'rxjs', '@grafana/data', '@grafana/runtime', '@grafana/ui'];
export const libraries = Object.fromEntries(supplied.map((name) => [name, require(name)]));
export const testing = require('@testing-library/react');

// This comes last, since some of the libraries would take its global `define` for their own loader.
globalThis.self = globalThis;
const { System, applyImportMap } = require('systemjs');
require('systemjs/dist/extras/amd.js');
for (const name of supplied) {
  applyImportMap(System, { imports: { [name]: `package:${name}` } });
  System.set(`package:${name}`, libraries[name]);
}

const built = join(process.env.HEADROOM_TEST_PLUGIN_DIR, 'headroom-capacity-datasource', 'module.js');
export const { plugin } = await System.import(pathToFileURL(built).href);
