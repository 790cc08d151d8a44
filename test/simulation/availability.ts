import { Chance } from '../world/chance.ts';
import { HOUR, MINUTE, poolSpec, SECOND, World } from '../world/world.ts';
import { Referee } from './referee.ts';

/** Chosen to be harsh, not measured on any cloud. Waits and lengths are exponential, with these means. */
export const PARAMETERS = {
  replicas: 10,
  /** Each machine's life, if nothing else ends it. */
  evictionEveryHours: 24,
  /** For each spot cloud, independently. */
  stockoutEveryHours: 24,
  stockoutLastsHours: 1,
  /** The chance of each machine being evicted as a stockout begins. */
  evictedByStockout: 0.5,
  bootSeconds: 60,
  joinSeconds: 30,
  /** From a machine's death until its Node is NotReady. */
  noticeSeconds: 40,
};

const SPOT_CLOUDS = ['azure', 'gcp'] as const;

/** Evictions name places, not machines, so that one trace can be played against two systems. */
interface Happening {
  readonly at: number;
  readonly cloud: (typeof SPOT_CLOUDS)[number];
  readonly evict?: readonly number[];
  readonly soldOut?: boolean;
}

export function drawTrace(seed: number, ms: number): Happening[] {
  const { replicas, evictionEveryHours, stockoutEveryHours, stockoutLastsHours, evictedByStockout } = PARAMETERS;
  const chance = new Chance(seed, 'trace');
  const places = Array.from({ length: replicas }, (_, place) => place);
  const trace: Happening[] = [];
  for (const cloud of SPOT_CLOUDS) {
    for (let at = 0; (at += chance.exponential((evictionEveryHours * HOUR) / replicas)) < ms;) {
      trace.push({ at, cloud, evict: [chance.pick(places)] });
    }
    for (let at = 0; (at += chance.exponential(stockoutEveryHours * HOUR)) < ms;) {
      trace.push({ at, cloud, soldOut: true, evict: places.filter(() => chance.odds(evictedByStockout)) });
      at += chance.exponential(stockoutLastsHours * HOUR);
      trace.push({ at, cloud, soldOut: false });
    }
  }
  return trace.filter(({ at }) => at < ms).sort((a, b) => a.at - b.at);
}

/** The real controller with the chain Azure spot, GCP spot, Hetzner. A dead machine counts as lost at once. */
export async function runController(trace: readonly Happening[], ms: number, seed: number) {
  const { replicas, bootSeconds, joinSeconds, noticeSeconds } = PARAMETERS;
  const timings = { bootMs: bootSeconds * SECOND, joinMs: joinSeconds * SECOND, noticeMs: noticeSeconds * SECOND };
  const world = new World({ seed, ...timings });
  world.apply('azure', poolSpec('azure', { replicas, spot: true, fallback: { pool: 'gcp' } }));
  world.apply('gcp', poolSpec('gcp', { replicas: 0, spot: true, fallback: { pool: 'hetzner' } }));
  world.apply('hetzner', poolSpec('hetzner', { replicas: 0 }));
  await world.ready('azure', 'gcp', 'hetzner');
  const referee = new Referee(world);
  const start = world.clock.now();

  const totals = { ready: 0, borrowed: 0, samples: 0 };
  const sample = () => {
    const ready = Math.min(replicas, world.serving().length);
    totals.ready += ready;
    totals.borrowed += Math.max(0, ready - world.serving('azure').length);
    totals.samples++;
    world.clock.after(5 * SECOND, sample);
  };
  sample();
  for (const { at, cloud, evict = [], soldOut } of trace) {
    await world.advance(start + at - world.clock.now());
    const others = world.clouds.faults.filter((fault) => fault.cloud !== cloud);
    if (soldOut !== undefined) world.setFaults(...others, ...(soldOut ? [{ cloud, kind: 'stockout' as const }] : []));
    const running = world.machines(cloud).filter(({ state }) => state === 'running');
    for (const machine of evict.flatMap((place) => running[place] ?? [])) world.evict(machine);
  }
  await world.advance(start + ms - world.clock.now());
  const wanted = totals.samples * replicas;
  return { ready: totals.ready / wanted, onFallback: totals.borrowed / wanted, violation: referee.violation };
}

/** A model, not Azure's own: every 30 to 60 s it asks again for the one size, and gets it unless that is sold out. */
export function runAutoscaleModel(trace: readonly Happening[], ms: number, seed: number) {
  const { replicas, bootSeconds, joinSeconds } = PARAMETERS;
  const chance = new Chance(seed, 'autoscale');
  const coming = trace.filter(({ cloud }) => cloud === 'azure').toReversed();
  let bootedAt: number[] = Array.from({ length: replicas }, () => -MINUTE * 10);
  let isSoldOut = false;
  let nextLook = 0;
  let ready = 0;
  for (let now = 0; now < ms; now += SECOND) {
    while ((coming.at(-1)?.at ?? Infinity) <= now) {
      const { evict = [], soldOut } = coming.pop()!;
      isSoldOut = soldOut ?? isSoldOut;
      bootedAt = bootedAt.filter((at, place) => at > now || !evict.includes(place));
    }
    if (now >= nextLook) {
      nextLook = now + chance.between(30, 60) * SECOND;
      while (!isSoldOut && bootedAt.length < replicas) bootedAt.push(now + bootSeconds * SECOND);
    }
    ready += bootedAt.filter((at) => now >= at + joinSeconds * SECOND).length;
  }
  return { ready: ready / ((ms / SECOND) * replicas), onFallback: 0 };
}
