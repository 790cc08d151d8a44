import type { PoolStatus } from '../api/status.ts';
import { backoffMs } from '../model/clock.ts';
import type { Failure, FailureKind } from '../model/errors.ts';
import type { DrainProgress } from '../model/node.ts';
import type { CloudWrite } from '../model/observation.ts';

export type Step = CloudWrite | 'observe' | 'resolveImage' | 'nodes';

export interface Setback {
  readonly failure: Failure;
  readonly count: number;
  readonly retryAt: number;
}

/** What one pass tells the next. Losing it can only make a retry come sooner or a deletion later. */
export interface Memory {
  readonly since: number;
  /** An earlier process left the pool at work. */
  readonly resumed?: boolean;
  readonly setbacks: Readonly<Partial<Record<Step, Setback>>>;
  /** Writes that succeeded without changing what is observed, so that repeating them is paced. */
  readonly repeats: Readonly<Partial<Record<CloudWrite, { signature: string; count: number; retryAt: number }>>>;
  /** Each machine's phase, and when it entered it; Joining carries on from Creating. */
  readonly phases: ReadonlyMap<string, { readonly phase: string; readonly since: number }>;
  readonly drains: ReadonlyMap<string, DrainProgress & { readonly at: number }>;
  /** By Node uid, the latest patch and how often in a row it was needed. */
  readonly patches: ReadonlyMap<string, { readonly signature: string; readonly count: number; readonly at: number }>;
  /** By Node uid, when a read first lacked the machine of a Node that is still Ready. */
  readonly missing: ReadonlyMap<string, number>;
  /** Since when the cloud has failed to supply what is wanted. */
  readonly troubleSince?: number;
  /** Since when a pool that is being deleted has had nothing left in the cloud. */
  readonly emptySince?: number;
  /** When the Nodes were last out of sight, or failing together. */
  readonly brakedAt?: number;
}

export function freshMemory(status: PoolStatus, now: number): Memory {
  const waiting = (status.machines ?? []).flatMap(({ id, phase, since }) =>
    since ? [[id, { phase, since: Date.parse(since) }] as const] : [],
  );
  return {
    since: now,
    resumed: status.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds !== 'True'),
    setbacks: {},
    repeats: {},
    phases: new Map(waiting),
    drains: new Map(),
    patches: new Map(),
    missing: new Map(),
  };
}

/** The first and the longest wait, in seconds. */
const WAITS: Record<FailureKind, [number, number]> = {
  conflict: [0.25, 15],
  transient: [0.5, 15],
  throttled: [1, 30],
  noCapacity: [5, 120],
  quota: [5, 120],
  denied: [5, 120],
  invalid: [5, 120],
};
/** A machine that is made and then fails may be billed by the hour. */
const BILLED_WAITS: [number, number] = [2, 1800];

export function isShortage(failure: Failure | undefined): boolean {
  return failure?.kind === 'noCapacity' || failure?.kind === 'quota';
}

export function withSetback(memory: Memory, step: Step, failure: Failure, now: number, billed = false): Memory {
  const { kind, message, reason, retryAfterMs } = failure;
  const earlier = memory.setbacks[step];
  // Being throttled while retrying does not make the stockout any less the cause.
  if (earlier && kind === 'throttled' && isShortage(earlier.failure)) {
    const retryAt = now + (retryAfterMs ?? WAITS.throttled[1] * 1000);
    return { ...memory, setbacks: { ...memory.setbacks, [step]: { ...earlier, retryAt } } };
  }
  const count = (earlier?.count ?? 0) + 1;
  const [first, longest] = billed && !isShortage(failure) ? BILLED_WAITS : WAITS[kind];
  const retryAt = Math.max(
    earlier?.retryAt ?? 0,
    now + (retryAfterMs ?? backoffMs(count, first * 1000, longest * 1000)),
  );
  return {
    ...memory,
    setbacks: { ...memory.setbacks, [step]: { failure: { kind, message, reason }, count, retryAt } },
  };
}

export function withoutSetbacks(memory: Memory, ...steps: Step[]): Memory {
  if (!steps.some((step) => memory.setbacks[step])) return memory;
  const setbacks = { ...memory.setbacks };
  for (const step of steps) delete setbacks[step];
  return { ...memory, setbacks };
}
