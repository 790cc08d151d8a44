import { setTimeout as delay } from 'node:timers/promises';
import { type BenchPool, isMachineOf, poolsOf } from './pools.ts';
import { type Rig, withRig } from './rig.ts';
import type { Running } from './running.ts';
import { isThrottled } from './settled.ts';
import { amount, atMost, noted, percentile, progress, type Row, tableOf } from './table.ts';

const MINUTES = 20;
const CHANGE_EVERY_MS = 2000;
const SAMPLE_EVERY_MS = 5000;

/** `rank` picks a period's figure: the heap's lowest is the nearest to what is live. `slack` is the growth allowed. */
const GAUGES = [
  { key: 'resident', name: 'Resident MiB', rank: 50, slack: 5 },
  { key: 'heap', name: 'Heap MiB', rank: 0, slack: 5 },
  { key: 'descriptors', name: 'Descriptors', rank: 50, slack: 10 },
  { key: 'timers', name: 'Timers', rank: 50, slack: 10 },
] as const;

type Gauge = (typeof GAUGES)[number];
type Sample = Record<Gauge['key'] | 'minute', number>;

function anyOf<T>(items: readonly T[]): T {
  const item = items[Math.floor(Math.random() * items.length)];
  if (item === undefined) throw new Error('There is nothing to choose from');
  return item;
}

/** Of every ten changes, five scale a pool, four take a machine away, and one swaps a pool for one with a new name. */
async function churn(rig: Rig, pools: BenchPool[], endAt: number): Promise<number> {
  let changes = 0;
  for (; Date.now() < endAt; changes++) {
    const pool = anyOf(pools);
    if (changes % 10 === 9) {
      const successor = { ...pool, name: `later-${String(changes).padStart(4, '0')}` };
      pools[pools.indexOf(pool)] = successor;
      await rig.delete(pool);
      await rig.create([successor]);
    } else if (changes % 2 === 0) {
      await rig.scale(pool, anyOf([3, 4, 5, 6, 7]));
    } else {
      const machine = rig.sandbox.clouds.machines().find((each) => isMachineOf(pool, each));
      if (machine) rig.sandbox.act(machine.id, pool.spot ? 'evict' : 'vanish');
    }
    await delay(CHANGE_EVERY_MS);
  }
  return changes;
}

async function record(controller: Running, endAt: number): Promise<Sample[]> {
  const began = Date.now();
  const samples: Sample[] = [];
  while (Date.now() < endAt) {
    const metric = await controller.metrics();
    samples.push({
      minute: (Date.now() - began) / 60_000,
      resident: controller.residentMiB,
      heap: metric('nodejs_heap_size_used_bytes ') / 2 ** 20,
      descriptors: controller.descriptors,
      timers: metric('nodejs_active_resources{type="Timeout"}'),
    });
    await delay(SAMPLE_EVERY_MS);
  }
  return samples;
}

function figureOf(samples: readonly Sample[], { key, rank }: Gauge, from: number, to: number): number {
  const values = samples.filter(({ minute }) => minute >= from && minute < to).map((sample) => sample[key]);
  return percentile(values, rank);
}

/** Flat means that the last five minutes are no higher than minutes 5 to 10, by when the process has warmed up. */
export function soak(): Promise<Row[]> {
  return withRig({}, async (rig) => {
    const pools = poolsOf(6, 10, 5);
    const controller = await rig.startController();
    await rig.create(pools);
    await rig.ready(pools);
    progress(`Changing ${pools.length} pools for ${MINUTES} minutes`);
    const endAt = Date.now() + MINUTES * 60_000;
    const [changes, samples] = await Promise.all([churn(rig, pools, endAt), record(controller, endAt)]);
    await rig.ready(pools);

    const periods = Array.from({ length: MINUTES / 2 }, (_, index) => [
      `${2 * index}-${2 * index + 2}`,
      ...GAUGES.map((gauge) => amount(figureOf(samples, gauge, 2 * index, 2 * index + 2), '')),
    ]);
    console.log(`${tableOf(['Minutes', ...GAUGES.map(({ name }) => name)], periods)}\n`);
    const flatness = GAUGES.map((gauge) => {
      const [early, late] = [figureOf(samples, gauge, 5, 10), figureOf(samples, gauge, MINUTES - 5, MINUTES)];
      const note = `${amount(early, '')} → ${amount(late, '')}`;
      return atMost(
        `Soak: growth in ${gauge.name.replace(' MiB', '').toLowerCase()}`,
        100 * (late / early - 1),
        gauge.slack,
        '%',
        note,
      );
    });
    const { requests } = rig.sandbox.clouds;
    return [
      ...flatness,
      atMost('Soak: errors logged', controller.log.split('"level":"error"').length - 1, 0, ''),
      atMost('Soak: throttled calls', requests.filter(isThrottled).length, 0, '', `of ${amount(requests.length, '')}`),
      noted('Soak: changes, after which every pool was Ready', changes, ''),
    ];
  });
}
