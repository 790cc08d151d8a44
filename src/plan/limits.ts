import type { PoolSpec } from '../api/spec.ts';

export interface RolloutLimits {
  readonly surge: number;
  readonly unavailable: number;
}

export function share(value: number | string, total: number, round: (exact: number) => number): number {
  if (typeof value === 'number' || !value.endsWith('%')) return Number(value);
  return round((Number.parseInt(value, 10) * total) / 100);
}

export function rolloutStrategy(spec: PoolSpec): 'Rolling' | 'OnDelete' {
  // Without Nodes nothing tells when a new machine is fit to take over.
  return spec.node.track ? (spec.rollout?.strategy ?? 'Rolling') : 'OnDelete';
}

/** Rounded as a Deployment's are. If both come to nothing, one machine may be unavailable, or nothing could move. */
export function rolloutLimits(spec: PoolSpec, desired: number): RolloutLimits {
  const surge = spec.clusterAutoscaler ? 0 : share(spec.rollout?.maxSurge ?? 1, desired, Math.ceil);
  const unavailable = share(spec.rollout?.maxUnavailable ?? 0, desired, Math.floor);
  return { surge, unavailable: surge === 0 ? Math.max(1, unavailable) : unavailable };
}
