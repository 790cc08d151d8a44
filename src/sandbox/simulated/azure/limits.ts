import type { Surroundings } from '../cloud.ts';
import { ArmError } from './arm.ts';

type Limit = readonly [size: number, perMinute: number];

const ARM = { reads: [250, 1500], writes: [200, 600], deletes: [200, 600] } as const;
const COMPUTE = {
  CreateVMScaleSet: { Resource: [12, 4], SubscriptionMaximum: [375, 125] },
  UpdateVMScaleSet: { Resource: [12, 4], SubscriptionMaximum: [1500, 500] },
  DeleteVMScaleSet: { Resource: [12, 4], SubscriptionMaximum: [525, 175] },
  GetVMScaleSet: { Resource: [36, 12], SubscriptionMaximum: [2400, 800] },
  HighCostGetVMScaleSet: { Resource: [30, 10], SubscriptionMaximum: [1080, 360] },
  GetVMScaleSetVM: { Resource: [36, 12], SubscriptionMaximum: [6000, 2000] },
  GetOperation: { Resource: [45, 15], SubscriptionMaximum: [15000, 5000] },
} as const;

export type Policy = keyof typeof COMPUTE;

/** The documented token buckets. Each method returns the headers that report what is left, or refuses. */
export class Limits {
  readonly #surroundings: Surroundings;
  readonly #buckets = new Map<string, { tokens: number; at: number }>();

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  arm(subscription: string, method: string): Record<string, string> {
    if (!this.#surroundings.rateLimits) return {};
    const kind = method === 'GET' ? 'reads' : method === 'DELETE' ? 'deletes' : 'writes';
    const { left, waitS } = this.#take(`${subscription} ${kind}`, ARM[kind]);
    const headers = { [`x-ms-ratelimit-remaining-subscription-${kind}`]: String(left) };
    if (waitS > 0) throw subscriptionThrottled(waitS, headers);
    return headers;
  }

  compute(policy: Policy, subscription: string, resource: string): Record<string, string> {
    if (!this.#surroundings.rateLimits) return {};
    const own = this.#take(`${resource} ${policy}`, COMPUTE[policy].Resource);
    const shared = this.#take(`${subscription} ${policy}`, COMPUTE[policy].SubscriptionMaximum);
    const name = `Microsoft.Compute/${policy}`;
    const left = `${name}SubscriptionMaximum;${shared.left},${name}Resource;${own.left}`;
    const headers = { 'x-ms-ratelimit-remaining-resource': left };
    const waitS = Math.max(own.waitS, shared.waitS);
    if (waitS === 0) return headers;
    const blamesOperation = this.#surroundings.quirk('azure.throttleSaysNotAllowed', true);
    throw new ArmError(
      429,
      blamesOperation ? 'OperationNotAllowed' : 'TooManyRequests',
      'The server rejected the request because too many requests have been received for this subscription.',
      { ...headers, 'retry-after': String(waitS) },
    );
  }

  #take(key: string, [size, perMinute]: Limit): { left: number; waitS: number } {
    const at = this.#surroundings.clock.now();
    const bucket = this.#buckets.get(key) ?? { tokens: size, at };
    const tokens = Math.min(size, bucket.tokens + ((at - bucket.at) / 60_000) * perMinute);
    if (tokens < 1) return { left: 0, waitS: Math.ceil(((1 - tokens) / perMinute) * 60) };
    this.#buckets.set(key, { tokens: tokens - 1, at });
    return { left: Math.floor(tokens - 1), waitS: 0 };
  }
}

export function subscriptionThrottled(waitS: number, headers: Record<string, string> = {}): ArmError {
  const message = `Number of requests for the subscription exceeded the limit. Please try again after '${waitS}' seconds.`;
  return new ArmError(429, 'SubscriptionRequestsThrottled', message, { ...headers, 'retry-after': String(waitS) });
}
