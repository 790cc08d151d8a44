import { setTimeout as delay } from 'node:timers/promises';
import { Poller } from './poller.ts';
import { type BenchPool, poolsOf } from './pools.ts';
import { reactions } from './reactions.ts';
import { type Rig, until, withRig } from './rig.ts';
import type { Running } from './running.ts';
import { budgetRow, CALMING_MS, isThrottled, ROUND_MS, watchSettled } from './settled.ts';
import { amount, atMost, noted, progress, type Row } from './table.ts';

/** Longer than the benchmark, so that a Node signals a loss only when it is told to. */
const NODE_DELAY_MS = 3_600_000;

/** Returns the CPU seconds that it took. */
async function build(rig: Rig, controller: Running, pools: readonly BenchPool[]): Promise<number> {
  progress(`Creating ${pools.length} pools`);
  const before = controller.cpuSeconds;
  await rig.create(pools);
  await rig.ready(pools);
  const cpu = controller.cpuSeconds - before;
  progress(`They are Ready, for ${amount(cpu, ' s')} of CPU. Leaving them alone`);
  await delay(CALMING_MS);
  return cpu;
}

async function restart(rig: Rig, old: Running, pools: readonly BenchPool[]): Promise<Row[]> {
  progress('Killing and restarting the controller');
  await old.program.stop('SIGKILL');
  const { requests } = rig.sandbox.clouds;
  const [began, seen] = [Date.now(), requests.length];
  const controller = await rig.startController();
  const allSeen = async (): Promise<boolean> => (await controller.metrics())('workerpool_pool_ready{') === pools.length;
  await until('every pool to be observed', allSeen, 2000);
  const writes = requests.slice(seen).filter(({ write }) => write).length;
  return [
    atMost('Restart → every pool observed and Ready', (Date.now() - began) / 1000, 60, ' s', `${writes} cloud writes`),
    atMost('1,000 pools: peak resident memory in a restart', controller.peakMiB, 450, ' MiB'),
  ];
}

/** 1,000 pools of 10 machines in 50 accounts. A tenth of them comes first, to show how the cost grows. */
export function fleet(): Promise<Row[]> {
  return withRig({ nodeDelayMs: NODE_DELAY_MS }, async (rig) => {
    const pools = poolsOf(50, 20, 10);
    const { clouds } = rig.sandbox;
    const end = new AbortController();
    const cloudOf = new Map(pools.map(({ account, cloud }) => [account, clouds.clouds[cloud]]));
    const pollers = new Map([...cloudOf].map(([account, cloud]) => [account, new Poller(cloud, end.signal)]));
    const controller = await rig.startController();

    await build(rig, controller, pools.slice(0, 100));
    const tenth = await watchSettled(rig, controller, ROUND_MS);
    const buildCpu = await build(rig, controller, pools.slice(100));
    const whole = await watchSettled(rig, controller, 2 * ROUND_MS);
    const settledMiB = controller.residentMiB;
    progress(`Settled: ${amount(whole.percentOfCore, '%')} of a core, ${amount(settledMiB, ' MiB')}`);
    const timed = await reactions(rig, pools, pollers);
    end.abort();
    await rig.ready(pools);

    const calls = `${amount(whole.requests.length / whole.seconds, '')} cloud calls a second`;
    const growth = `${amount(tenth.percentOfCore, '%')} of a core at 100 pools`;
    const rows = [
      ...timed,
      atMost('Settled: cloud writes', whole.requests.filter(({ write }) => write).length, 0, ''),
      atMost('Settled: Kubernetes writes', whole.kubeWrites, 0, ''),
      budgetRow(whole, pools),
      atMost('1,000 pools: CPU when settled', whole.percentOfCore, 15, '% of a core', calls),
      atMost('10 times the pools: CPU when settled', whole.percentOfCore / tenth.percentOfCore, 12, 'x', growth),
      noted('CPU to create 900 pools and 9,000 machines', buildCpu, ' s'),
      atMost('1,000 pools: peak resident memory', controller.peakMiB, 450, ' MiB', amount(settledMiB, ' MiB settled')),
      ...(await restart(rig, controller, pools)),
    ];
    const throttled = clouds.requests.filter(isThrottled).length;
    const all = `of ${amount(clouds.requests.length, '')}`;
    return [...rows, atMost('Throttled calls, from creation to restart', throttled, 0, '', all)];
  });
}
