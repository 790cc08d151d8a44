import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { importState } from '../../src/terraform/import.ts';
import { parseState } from '../../src/terraform/state.ts';

export const fixturePath = (name) => `test/terraform/fixtures/${name}`;
export const fixture = (name) => JSON.parse(readFileSync(fixturePath(name), 'utf8'));

/** A fixture of `terraform show -json`, after `edit` has had its root module's resources. */
export function shown(name, edit = (_resources) => {}) {
  const state = fixture(`${name}.show.json`);
  edit(state.values.root_module.resources);
  return state;
}

export function imported(state, options = {}) {
  const { files, report } = importState(parseState(JSON.stringify(state), 'state'), { out: 'out', ...options });
  const manifests = (folder) =>
    files
      .filter(({ path }) => path.startsWith(folder) && path.endsWith('.yaml'))
      .map(({ text }) => parse(text, { version: '1.1' }));
  const hcl = files.find(({ path }) => path === 'removed.tf').text;
  return {
    files,
    report,
    hcl,
    specs: Object.fromEntries(manifests('pools').map(({ metadata, spec }) => [metadata.name, spec])),
    secrets: Object.fromEntries(manifests('secrets').map(({ metadata, data }) => [metadata.name, atob(data.value)])),
    forgotten: [...hcl.matchAll(/from = (.*)/g)].map(([, block]) => block),
  };
}
