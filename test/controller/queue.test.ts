import { expect, it } from 'vitest';
import { WorkQueue } from '../../src/controller/queue.ts';
import { sleep } from '../../src/model/clock.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function queueOf(work: (key: string, clock: VirtualClock) => Promise<number | undefined>) {
  const clock = new VirtualClock();
  const start = clock.now();
  const runs: string[] = [];
  const timed = (key: string) => {
    runs.push(`${key}@${clock.now() - start}`);
    return work(key, clock);
  };
  return { clock, runs, queue: new WorkQueue({ clock, work: timed, onFailure: () => {} }) };
}

it('runs a key once at a time, and once more however often it was woken meanwhile', async () => {
  const { clock, runs, queue } = queueOf((_, time) => sleep(time, 100).then(() => undefined));
  queue.wake('a');
  await clock.advance(10);
  for (const key of ['a', 'a', 'b']) queue.wake(key);
  await clock.advance(1000);
  expect([runs, queue.depth(), clock.pendingTimers]).toEqual([['a@0', 'b@10', 'a@100'], 0, 0]);
});

it('backs off a failing key alone', async () => {
  const { clock, runs, queue } = queueOf(async (key, time) =>
    key === 'bad' ? Promise.reject(new Error()) : time.now() + 400,
  );
  queue.wake('bad');
  queue.wake('good');
  await clock.advance(799);
  expect(runs).toEqual(['bad@0', 'good@0', 'bad@100', 'bad@300', 'good@400', 'bad@700']);
});

it('shows a stuck pass, and starts nothing once stopped', async () => {
  const { clock, runs, queue } = queueOf((_, time) => sleep(time, 5000).then(() => time.now()));
  queue.wake('a');
  await clock.advance(3000);
  expect([queue.depth(), queue.longestWaitMs()]).toEqual([1, 3000]);
  await Promise.all([queue.stop(), clock.advance(20_000)]);
  expect(runs).toEqual(['a@0']);
});
