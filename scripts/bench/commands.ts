import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { builtCli, packageFile } from '../../src/sandbox/installation.ts';
import { atMost, noted, percentile, progress, type Row, spread } from './table.ts';

const RUNS = 11;

function timesOf(args: readonly string[]): number[] {
  return Array.from({ length: RUNS }, () => {
    const began = performance.now();
    execFileSync(process.execPath, args, { stdio: 'pipe', env: {} });
    return performance.now() - began;
  });
}

/** The whole run of each offline command on a small input, from spawn to exit. */
export async function commands(): Promise<Row[]> {
  progress('Running the offline commands');
  const cli = await builtCli();
  const out = mkdtempSync(join(tmpdir(), 'workerpool-bench-'));
  const lines = [
    ['--help'],
    ['validate', '-f', packageFile('examples/talos-azure.yaml')],
    ['import', packageFile('test/terraform/fixtures/typhoon-azure.tfstate'), '--out', out, '--force'],
  ];
  const rows = lines.map((args) => {
    const times = timesOf([cli, ...args]);
    return atMost(`workerpool ${args[0]}, median`, percentile(times, 50), 300, ' ms', spread(times, ' ms'));
  });
  rmSync(out, { recursive: true });
  return [...rows, noted('Node with an empty script, median', percentile(timesOf(['-e', '']), 50), ' ms')];
}
