import type { Command } from 'commander';

interface Options {
  readonly filename: string[];
  readonly output?: 'json' | 'yaml';
}

const HELP = `
Folders are searched, with their subfolders, for .yaml, .yml and .json files of up to 8 MiB and 100 levels each.
Objects of other kinds are passed over. Each problem is a line FILE:LINE:COLUMN: FIELD: MESSAGE on standard error, and
the exit code is 1. Edits to immutable fields need the live pool: use kubectl apply --dry-run=server.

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

  if (output === 'json') {
    console.log(JSON.stringify(report, undefined, 2));
  } else if (output === 'yaml') {
    const { stringify } = await import('yaml');
    process.stdout.write(stringify(report, { version: '1.1', aliasDuplicateObjects: false }));
  } else {
    for (const { file, line, metadata } of pools) console.log(`${file}:${line}: ${metadata.name} is valid`);
    for (const problem of problems) console.error(problemText(problem));
  }
}
