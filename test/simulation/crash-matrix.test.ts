import { describe, expect, test } from 'vitest';
import { CLOUDS } from '../world/world.ts';
import { disturb, SCENARIOS } from './crash-matrix.ts';

// `node test/simulation/main.ts --matrix` tries every mishap at every write.
describe.each(CLOUDS)('on %s, a crash or a lost reply', (cloud) => {
  test.each(Object.entries(SCENARIOS))('does not change how %s ends', { timeout: 120_000 }, async (_, scenario) => {
    const { runs, failures } = await disturb(scenario, cloud, 'some');
    expect(failures[0]).toBeUndefined();
    expect(runs).toBeGreaterThan(5);
  });
});
