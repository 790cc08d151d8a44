import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

const SCRIPT = `
import { getHeapSpaceStatistics } from 'node:v8';
import { restartWithEngineFlags } from './src/controller/process/engine.ts';
restartWithEngineFlags();
const kept = Array.from({ length: 1e6 }, (_, index) => ({ index }));
const young = getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size / 2 ** 20;
console.log(JSON.stringify({ pid: process.pid, args: process.argv.slice(1), env: process.env, young }));`;

test('the process keeps its id, arguments and environment, and its young generation stays small', () => {
  const args = ['--input-type=module', '-e', SCRIPT, 'controller', 'a b'];
  const { pid, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', env: { NAME: 'value' } });
  expect(stderr).toBe('');
  const { young, ...rest } = JSON.parse(stdout);
  expect(rest).toMatchObject({ pid, args: ['controller', 'a b'], env: { NAME: 'value' } });
  expect(young).toBeLessThanOrEqual(24);
});
