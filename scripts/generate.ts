// Writes the files that derive from the schema in src/api. With --check it only reports those that are out of date.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { stringify } from 'yaml';
import { customResourceDefinition } from '../src/api/crd.ts';
import { poolOpenApi } from '../src/api/openapi.ts';
import { referencePage } from '../src/api/reference.ts';

const { values } = parseArgs({ options: { check: { type: 'boolean' } } });

const crd = stringify(customResourceDefinition(), { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false });
const files = {
  'crds/workerpools.yaml': `# Generated from src/api by scripts/generate.ts. Do not edit.\n${crd}`,
  'docs/reference.md': referencePage(poolOpenApi()),
};

for (const [path, text] of Object.entries(files)) {
  const file = new URL(`../${path}`, import.meta.url);
  if (!values.check) {
    writeFileSync(file, text);
  } else if (!existsSync(file) || readFileSync(file, 'utf8') !== text) {
    console.error(`${path} is out of date: run node scripts/generate.ts`);
    process.exitCode = 1;
  }
}
