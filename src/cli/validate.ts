import type { Command } from 'commander';
import type { DataFormat } from './cluster-flags.ts';

interface Options {
  readonly filename: string[];
  readonly output?: DataFormat;
}

const HELP = `
Folders are searched, with their subfolders, for .yaml, .yml and .json files, skipping node_modules and names that begin
with a dot. A file may have 8 MiB, and nest 100 levels deep. Secrets are checked for their form, and objects that look
like neither a pool nor a Secret are passed over. Any problem makes the exit code 1; without -o, each is a line
FILE:LINE:COLUMN: FIELD: MESSAGE on standard error. Edits to immutable fields need the live pool: use workerpool plan
or kubectl apply --dry-run=server.

Examples:
  workerpool validate -f pool.yaml -f pools/
  kustomize build . | workerpool validate -f -`;

export function register(program: Command): void {
  program
    .command('validate')
    .description("Check WorkerPool manifests against the CRD's rules, offline")
    .requiredOption('-f, --filename <path...>', 'files, folders, or - for standard input')
    .addOption(
      program
        .createOption('-o, --output <format>', 'print the defaulted pools and the problems')
        .choices(['json', 'yaml']),
    )
    .addHelpText('after', HELP)
    .action(validate);
}

async function validate({ filename, output }: Options): Promise<void> {
  const { checkManifests, problemText } = await import('./manifests.ts');
  const { pools, problems } = await checkManifests(filename);
  const report = { valid: problems.length === 0, pools, problems };
  if (!report.valid) process.exitCode = 1;

  if (output) {
    const { printData } = await import('./live/output.ts');
    printData(report, output);
  } else {
    for (const { file, line, metadata } of pools) console.log(`${file}:${line}: ${metadata.name} is valid`);
    for (const problem of problems) console.error(problemText(problem));
  }
}
