export type FailureKind = 'throttled' | 'noCapacity' | 'quota' | 'denied' | 'invalid' | 'conflict' | 'transient';

/** Something that went wrong, in words that are safe to show. */
export interface Failure {
  readonly kind: FailureKind;
  readonly message: string;
  /** A condition reason that says more than the kind does, such as AddressOverlap. */
  readonly reason?: string;
  readonly retryAfterMs?: number;
}

/** The only error that a driver throws. It has no cause, since SDK errors carry secrets. */
export class CloudError extends Error implements Failure {
  readonly kind: FailureKind;
  readonly reason?: string;
  readonly retryAfterMs?: number;

  constructor(kind: FailureKind, message: string, extra: Pick<Failure, 'reason' | 'retryAfterMs'> = {}) {
    super(message);
    this.name = 'CloudError';
    this.kind = kind;
    this.reason = extra.reason;
    this.retryAfterMs = extra.retryAfterMs;
  }
}
