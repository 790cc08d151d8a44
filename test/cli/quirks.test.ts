import { globSync, readFileSync } from 'node:fs';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { register } from '../../src/cli/sandbox.ts';

function quirksOf(...given: string[]) {
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  register(program);
  const sandbox = program.commands[0]!;
  sandbox.parseOptions(given.map((each) => `--quirk=${each}`));
  return sandbox.opts().quirk;
}

test('quirks add up', () => {
  expect(quirksOf('azure.patchChecksEtag=true', 'gcp.repairChangesId=false')).toEqual({
    'azure.patchChecksEtag': true,
    'gcp.repairChangesId': false,
  });
});

test('a misspelt quirk is refused, with the names of just those that the simulated clouds ask about', () => {
  const sources = globSync('src/sandbox/simulated/**/*.ts').map((path) => readFileSync(path, 'utf8'));
  const asked = new Set([...sources.join('').matchAll(/quirk\(\s*'([^']+)'/g)].map(([, name]) => name!));
  expect(() => quirksOf('azure.patchCheckEtag=true')).toThrow(`are ${[...asked].sort().join(', ')}.`);
});
