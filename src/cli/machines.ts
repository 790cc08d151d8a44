import type { Command } from 'commander';
import { addListFlags, addObserverFlags, outputOption } from './cluster-flags.ts';
import type { MachinesFlags } from './live/run-machines.ts';

const HELP = `
Reads each pool's status and Nodes. It asks the cloud only about machines that show in neither: in mode Observe, under
node.track: false, and when more than 50 have no Node.

Examples:
  workerpool machines
  workerpool machines worker-fsn1 -o wide`;

export function register(program: Command): void {
  const command = program
    .command('machines')
    .description('List the machines of pools, with their Nodes')
    .argument('[pool...]', 'default: all in the namespace')
    .addOption(outputOption('wide'));
  addObserverFlags(addListFlags(command))
    .addHelpText('after', HELP)
    .action(async (names: string[], flags: MachinesFlags) =>
      (await import('./live/run-machines.ts')).runMachines(names, flags),
    );
}
