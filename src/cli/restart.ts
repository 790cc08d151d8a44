import type { Command } from 'commander';
import { addClusterFlags, type ClusterFlags, type DataFormat, outputOption } from './cluster-flags.ts';

interface RestartFlags extends ClusterFlags {
  readonly output?: DataFormat;
}

const HELP = `
Sets the pool's annotation workerpool.dev/restarted-at. The controller then reads a moving image again and replaces
every machine, within the pool's rollout limits.

Example:
  workerpool restart worker-fsn1 && workerpool status worker-fsn1 --watch`;

export function register(program: Command): void {
  const command = program
    .command('restart')
    .description("Have all of a pool's machines replaced")
    .argument('<pool...>', "the pools' names")
    .addOption(outputOption());
  addClusterFlags(command).addHelpText('after', HELP).action(restart);
}

async function restart(names: string[], flags: RestartFlags): Promise<void> {
  const [{ POOL_ANNOTATIONS, poolPath }, { rolloutStrategy }, { printData, warn }, live] = await Promise.all([
    import('../api/names.ts'),
    import('../plan/limits.ts'),
    import('./live/output.ts'),
    import('./live/session.ts'),
  ]);
  await live.withSession(flags, async (session) => {
    const pools = await live.selectPools(session, names);
    const observed = pools.find(({ spec }) => spec.mode === 'Observe');
    if (observed) throw new Error(`${observed.metadata.name} is in mode Observe, in which no machine is replaced`);

    const items: unknown[] = [];
    for (const pool of pools) {
      const { namespace, name, uid } = pool.metadata;
      const body = { metadata: { uid, annotations: { [POOL_ANNOTATIONS.restartedAt]: new Date().toISOString() } } };
      const patched = await session.api.request({ method: 'PATCH', path: poolPath(namespace, name), body });
      items.push(live.parseLivePool(patched).object);
      if (!flags.output) console.log(`${live.resourceName(pool)} restarted`);
      if (rolloutStrategy(pool.spec) === 'OnDelete') {
        warn(`${name} has the strategy OnDelete, so its machines only count as out of date until they are deleted`);
      }
    }
    if (flags.output)
      printData(items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }, flags.output);
  });
}
