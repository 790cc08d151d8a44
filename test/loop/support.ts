import type { CloudName } from '../../src/api/spec.ts';
import { poolSpec, World, type WorldOptions } from '../world/world.ts';

/** A world with one settled pool, `web`. */
export async function worldWith(cloud: CloudName, overrides: object = {}, options?: WorldOptions) {
  const world = new World(options);
  world.apply('web', poolSpec(cloud, overrides));
  await world.ready('web');
  await world.settle(15_000);
  return world;
}

/** The least and the most that a figure reaches at any step until something is done. */
export async function extremes<Name extends string>(
  world: World,
  figures: Record<Name, () => number>,
  done: () => unknown,
) {
  const names = Object.keys(figures) as Name[];
  const seen = Object.fromEntries(names.map((name) => [name, { least: Infinity, most: -Infinity }]));
  await world.until(() => {
    for (const name of names) {
      const value = figures[name]();
      seen[name] = { least: Math.min(seen[name]!.least, value), most: Math.max(seen[name]!.most, value) };
    }
    return done();
  });
  return seen as Record<Name, { least: number; most: number }>;
}

export const reasonIs = (world: World, pool: string, reason: string) =>
  world.until(() => world.condition(pool)?.reason === reason);

export const cordoned = (world: World) => world.nodes().filter((node) => node.spec.unschedulable);

export const survivors = (world: World, ids: string[]) => world.ids().filter((id) => ids.includes(id));

export const resources = (world: World, cloud: CloudName) => world.clouds.simulated[cloud].resources();

export const eventText = (world: World, pool: string) =>
  world
    .events(pool)
    .map(({ type, reason, message }) => `${type} ${reason} ${message}`)
    .join('\n');
