import { expect, test } from 'vitest';
import { simulate } from './simulate.ts';

const SEEDS = Array.from({ length: 30 }, (_, index) => index + 1);

test.each(SEEDS)('the turmoil of seed %i breaks no rule, and ends in silence', async (seed) => {
  const { violation } = await simulate(seed);
  expect(violation, `See it with: node test/simulation/main.ts --replay ${seed}`).toBeUndefined();
});

test.each([3, 14])('seed %i plays out the same way twice', async (seed) => {
  const [first, second] = [await simulate(seed), await simulate(seed)];
  expect(second.world.story()).toBe(first.world.story());
  expect(second.world.calls.map(({ time }) => time)).toEqual(first.world.calls.map(({ time }) => time));
});
