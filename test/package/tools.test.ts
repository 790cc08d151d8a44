import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { run, scratch } from '../sandbox/support.ts';

let root;
const at = (path) => join(root, path);

function write(path, text) {
  mkdirSync(dirname(at(path)), { recursive: true });
  writeFileSync(at(path), text, { mode: 0o755 });
}
const program = (name, script) => write(`bin/${name}`, `#!/bin/sh\n${script}\n`);
const recorder = (name) => program(name, `echo "$@" >> "${at('asked')}"`);
const asked = () => (existsSync(at('asked')) ? readFileSync(at('asked'), 'utf8').trim() : undefined);
const lock = (packages) => JSON.stringify({ packages });
const tools = (needs) =>
  run('/bin/sh', [at('scripts/tools.sh'), needs, 'echo', 'ran'], { PATH: at('bin'), HOME: root });

// A clone on a machine that has nothing but what each test puts in bin/.
beforeEach(async () => {
  root = scratch();
  cpSync('scripts/tools.sh', at('scripts/tools.sh'));
  write(
    'package-lock.json',
    lock({ '': {}, 'node_modules/a': { version: '2' }, 'node_modules/b': { optional: true } }),
  );
  mkdirSync(at('bin'));
  for (const name of ['awk', 'dirname', 'echo', 'mkdir']) {
    symlinkSync(await run('which', [name], process.env), at(`bin/${name}`));
  }
});

afterEach(() => rmSync(root, { recursive: true, force: true }));

test('only what is missing or too old is installed', async () => {
  recorder('mamba');
  program('node', 'echo v20.20.2');
  program('etcd', 'echo "etcd Version: 3.6.4"');
  program('kubectl', 'echo "Client Version: v1.9.0"');
  program('helm', 'echo v4.2.0+g1');
  expect(await tools('node,cluster')).toBe('ran');
  expect(asked()).toMatch(
    /^create .*\.tools\/env .*conda-forge nodejs=24 kubernetes-server=1.34 kubernetes-client=1.34$/,
  );
});

test("an installed copy uses the user's cache", async () => {
  recorder('micromamba');
  rmSync(at('package-lock.json'));
  await tools('node');
  expect(asked()).toContain(at('.cache/workerpool/tools/env'));
});

test('without an installer it says what to install', async () => {
  await expect(tools('node')).rejects.toThrow(/missing or too old: nodejs=24\nPut them on PATH, or install micromamba/);
});

test('a failed install stops the command', async () => {
  program('conda', 'exit 3');
  await expect(tools('node')).rejects.toMatchObject({ code: 3, stdout: '' });
});

test.each([
  ['match the lock file', { 'node_modules/a': { version: '2' } }, false],
  ['are out of date', { 'node_modules/a': { version: '1' } }, true],
  ['are missing', undefined, true],
])('when the packages %s', async (_, packages, installs) => {
  recorder('npm');
  symlinkSync(process.execPath, at('bin/node'));
  if (packages) write('node_modules/.package-lock.json', lock(packages));
  await tools('packages');
  expect(asked()?.startsWith('ci ') ?? false).toBe(installs);
});
