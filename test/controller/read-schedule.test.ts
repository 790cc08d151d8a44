import { expect, it } from 'vitest';
import { ReadSchedule } from '../../src/controller/observe/read-schedule.ts';

it.each([
  ['machines that boot', { tookMs: 50, unsettled: false, awaitsRead: false }, 1000],
  ['a write that does not show yet', { tookMs: 50, unsettled: true, awaitsRead: false }, 250],
  ['a Node that cannot be judged yet', { tookMs: 50, unsettled: false, awaitsRead: true }, 250],
  ['anything, when reads are slow', { tookMs: 2000, unsettled: true, awaitsRead: true }, 8000],
  ['anything, but sooner than a routine poll', { tookMs: 9000, unsettled: true, awaitsRead: true }, 15_000],
])('reads again for %s', (_, { tookMs, unsettled, awaitsRead }, nextAt) => {
  const reads = new ReadSchedule();
  reads.invalidate(0);
  reads.take(0);
  reads.record(0, tookMs, 30_000);
  reads.hurry({ busy: true, awaitsRead }, unsettled, 30_000);
  expect(reads.nextAt).toBe(nextAt);
});
