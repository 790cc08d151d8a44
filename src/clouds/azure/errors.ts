import { z } from 'zod';
import { CloudError, type Failure, type FailureKind } from '../../model/errors.ts';
import { HIDDEN, parseJson, withoutEchoes } from '../replies.ts';
import type { HttpReply } from '../transport.ts';

export const problemSchema = z.object({
  code: z.string().default(''),
  message: z.string().default(''),
  details: z.array(z.object({ code: z.string().default(''), message: z.string().default('') })).nullish(),
});
/** Resource Manager nests its error, and Azure Monitor does not. */
const bodySchema = z.union([z.object({ error: problemSchema }).transform(({ error }) => error), problemSchema]);

export type Problem = z.output<typeof problemSchema>;

const DEFAULT_PAUSE_S = 10;
/** The first match wins. Azure sends the same codes at once, in an operation, or on a VM. */
const KINDS: readonly (readonly [RegExp, FailureKind])[] = [
  [/^\w*(Quota|CountLimitReached)|^OperationNotAllowed: .*quota/i, 'quota'],
  [/^(\w*AllocationFailed|Overconstrained|SkuNotAvailable|SpotPriceGreater)/i, 'noCapacity'],
  [/^\w*AuthorizationFailed/i, 'denied'],
  [/^(OperationPreempted|Conflict|AnotherOperation)|not an active Virtual Machine|marked for deletion/i, 'conflict'],
  [/^(Invalid|BadRequest|PropertyChange|OperationNotAllowed|Marketplace)|^\w*(NotSupported|NotFound)/i, 'invalid'],
];

/** Azure may quote a request. Bootstrap data travels as base64, so long runs of that go too, unless they are ids. */
export function scrub(text: string, secrets: readonly string[]): string {
  const withoutBase64 = text.replace(/[A-Za-z0-9+/]{48,}={0,2}/g, (run) =>
    /\/(subscriptions|providers|resourceGroups)\/|^(Compute|Network|Insights)\//i.test(run) ? run : HIDDEN,
  );
  return withoutEchoes(withoutBase64, secrets);
}

export function failureOf(problem: Problem, otherwise: FailureKind = 'transient', secrets: string[] = []): Failure {
  const lines = [problem, ...(problem.details ?? [])].map(({ code, message }) => `${code}: ${message}`);
  const kind = KINDS.find(([pattern]) => lines.some((line) => pattern.test(line)))?.[1] ?? otherwise;
  return { kind, message: scrub(lines.join(' '), secrets) };
}

/** Azure answered, and said no. */
export class Refusal extends CloudError {
  readonly status: number;
  /** Azure itself says that the resource is not there. A proxy's 404, or a subscription out of sight, is no proof. */
  readonly provesAbsence: boolean;
  /** The limit that was hit is one resource's own, so the rest of the account may go on. */
  readonly ownLimit: boolean;

  constructor({ status, headers, body }: HttpReply, secrets: string[]) {
    const problem = parseJson(bodySchema, body) ?? { code: `HTTP ${status}`, message: 'no details' };
    const { kind, message } = failureOf(problem, status === 409 ? 'conflict' : 'invalid', secrets);
    const retryAfterMs = status === 429 ? (Number(headers['retry-after']) || DEFAULT_PAUSE_S) * 1000 : undefined;
    super(kindOfStatus(status, kind), message, { retryAfterMs });
    this.status = status;
    this.provesAbsence =
      (status === 404 && /^((Parent)?Resource(Group)?)?NotFound$/i.test(problem.code)) ||
      (status === 400 && problem.message.includes('not an active Virtual Machine'));
    this.ownLimit = /Resource;0\b/.test(headers['x-ms-ratelimit-remaining-resource'] ?? '');
  }
}

function kindOfStatus(status: number, byCode: FailureKind): FailureKind {
  if (status === 429) return 'throttled';
  if (status === 401 || status === 403) return 'denied';
  if (status === 412) return 'conflict';
  return (status >= 500 && byCode !== 'noCapacity') || status === 408 || status < 400 ? 'transient' : byCode;
}

export async function unlessMissing<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof Refusal && error.provesAbsence) return undefined;
    throw error;
  }
}

/** How many of the machines that were refused would fit, by the figures in a quota refusal, or else half. */
export function fitsQuota(message: string, refused: number): number {
  const figures = /Current Limit: (\d+), Current Usage: (\d+), Additional Required: (\d+)/i.exec(message);
  if (!figures) return Math.floor(refused / 2);
  const fits = Math.floor(((Number(figures[1]) - Number(figures[2])) * refused) / Number(figures[3]));
  return Math.max(0, Math.min(refused - 1, fits));
}
