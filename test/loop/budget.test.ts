import { describe, expect, it } from 'vitest';
import { MINUTE, poolSpec, SECOND, World } from '../world/world.ts';

async function unreadyAfter(world: World, pools: number, spec: object, ms: number) {
  const names = Array.from({ length: pools }, (_, index) => `pool-${index + 10}`);
  for (const name of names) world.apply(name, spec);
  await world.advance(ms);
  return names.filter((name) => !world.isReady(name));
}

describe('pools that use up their budget together all get their turn', () => {
  const quick = { bootMs: 2 * SECOND, joinMs: SECOND };

  it('when a GCP read takes several calls', async () => {
    expect(await unreadyAfter(new World(quick), 20, poolSpec('gcp', { replicas: 1 }), MINUTE)).toEqual([]);
  });

  it("when Hetzner's list has several pages", async () => {
    const world = new World(quick);
    const { hetzner } = world.clouds.simulated;
    const headers = { authorization: `Bearer ${hetzner.credentials.token}` };
    const url = new URL('https://hetzner.test/v1/locations');
    for (let spent = 0; spent < 3030; spent++) hetzner.handle({ method: 'GET', url, headers, body: '' });
    const spec = poolSpec('hetzner', { replicas: 30, hetzner: { network: null } });
    expect(await unreadyAfter(world, 4, spec, 4 * MINUTE)).toEqual([]);

    // The budget is still too low for routine polls, which must not make Ready come and go.
    const since = world.clock.now();
    await world.advance(3 * MINUTE);
    expect(world.writes(since)).toEqual([]);
  });
});
