export interface KubeRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  /** Sent as JSON; with PATCH, as a JSON merge patch. */
  readonly body?: unknown;
  /** Asks for PartialObjectMetadata in place of whole objects. */
  readonly metadataOnly?: boolean;
  readonly signal?: AbortSignal;
}

/** One API server. Replies are unchecked JSON, and every failure is a KubeError. */
export interface KubeApi {
  request(request: KubeRequest): Promise<unknown>;
  /** Resolves once the server has accepted the watch, to its events: `{type, object}`. The query holds `watch`. */
  watch(request: Omit<KubeRequest, 'method' | 'body'>): Promise<AsyncIterable<unknown>>;
  close(): void;
}

export class KubeError extends Error {
  /** The HTTP status, or 0 when there was no reply. */
  readonly status: number;
  /** From the Status object's details; an eviction's causes name the disruption budget. */
  readonly causes: readonly { readonly reason?: string; readonly message?: string }[];
  readonly retryAfterMs?: number;

  constructor(status: number, message: string, extra: Partial<Pick<KubeError, 'causes' | 'retryAfterMs'>> = {}) {
    super(message);
    this.name = 'KubeError';
    this.status = status;
    this.causes = extra.causes ?? [];
    this.retryAfterMs = extra.retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}
