import { spawnSync } from 'node:child_process';

export function runCommand(args, input = '') {
  const options = { input, encoding: 'utf8' } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, ['src/cli/main.ts', ...args], options);
  return { status, stdout, stderr };
}
