import { execFile, spawnSync } from 'node:child_process';
import { findPackageJSON } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

const root = dirname(findPackageJSON(import.meta.url) ?? '');

/** A file of this package, be it a checkout or an installed copy. */
export const packageFile = (path: string): string => join(root, path);

/** The built CLI. When this code runs from source, it first brings the build up to date. */
export async function builtCli(): Promise<string> {
  if (import.meta.url.endsWith('.ts')) await promisify(execFile)(process.execPath, [packageFile('scripts/build.ts')]);
  return packageFile('dist/main.js');
}

/** Puts the control plane's programs, kubectl and helm on PATH, installing those that are missing. */
export function findTools(): void {
  const { status, stdout } = spawnSync('sh', [packageFile('scripts/tools.sh'), 'cluster', 'printenv', 'PATH'], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (status !== 0) throw new Error('The sandbox cannot start without the programs named above');
  process.env.PATH = stdout.trim();
}
