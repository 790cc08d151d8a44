import { createComputeManagement, type ComputeManagementContext } from '@azure/arm-compute/api';
import { z } from 'zod';
import { CloudError } from '../../model/errors.ts';
import { Budget, type Priority } from '../budget.ts';
import { Cached } from '../cached.ts';
import type { CloudContext, CloudSettings } from '../driver.ts';
import type { HttpReply, HttpRequest } from '../transport.ts';
import { Refusal } from './errors.ts';
import { sendingThrough } from './http.ts';
import { signIn, type Identity, type Token } from './identity.ts';

export interface Cost {
  readonly priority: Priority;
  /** The bucket of the one resource that is called. */
  readonly own?: Budget;
  readonly shared?: Budget;
}

const MOST_PAGES = 200;
/** Enough to read a scale set with its VMs, their count and an operation. */
const CALLS_PER_TURN = 5;

/** One identity in one subscription: its SDK client, token and budgets. */
export class Account {
  readonly name: string;
  readonly context: CloudContext;
  readonly client: ComputeManagementContext;
  readonly reads: Budget;
  readonly scaleSetReads: Budget;
  readonly #writes: Budget;
  readonly #origin: string;
  readonly #token: Cached<Token>;

  constructor(subscriptionID: string, identity: Identity, context: CloudContext, settings: CloudSettings['azure']) {
    const { clock } = context;
    this.name = `${subscriptionID}/${identity.clientID}`;
    this.context = context;
    this.reads = new Budget({ name: "the subscription's read budget", size: 250, perSecond: 25 }, clock);
    this.#writes = new Budget({ name: "the subscription's write budget", size: 200, perSecond: 10 }, clock);
    this.scaleSetReads = new Budget(
      { name: "the subscription's budget for reading scale sets", size: 2400, perSecond: 800 / 60 },
      clock,
    );
    this.#origin = new URL(settings.endpoint).origin;
    this.#token = new Cached(clock, () => signIn(identity, context, settings));
    // An expiry of 0 keeps the SDK from caching the token by the wall clock.
    const credential = { getToken: async () => ({ token: await this.#bearer(), expiresOnTimestamp: 0 }) };
    this.client = createComputeManagement(credential, subscriptionID, {
      endpoint: settings.endpoint,
      ...sendingThrough((request) => this.#send(request)),
    });
  }

  /** Makes one SDK call within the budgets, and lets no SDK error out. */
  async call<T>({ priority, own, shared }: Cost, send: () => PromiseLike<T>): Promise<T> {
    (priority === 'write' ? this.#writes : this.reads).spend(priority, CALLS_PER_TURN);
    shared?.spend(priority, 1);
    own?.spend(priority);
    try {
      return await send();
    } catch (error) {
      if (error instanceof Refusal && error.retryAfterMs !== undefined) {
        const budgets = own && error.ownLimit ? [own] : [this.reads, this.#writes];
        for (const budget of budgets) budget.pause(error.retryAfterMs, error.message);
      }
      if (error instanceof CloudError) throw error;
      throw new CloudError('transient', 'Azure sent a reply that could not be read.');
    }
  }

  /** For what the SDK has no method for, or none that is worth loading. */
  get<T>(path: string, schema: z.ZodType<T>, cost: Cost = { priority: 'read' }): Promise<T> {
    return this.call(cost, async () => schema.parse((await this.client.pathUnchecked(path).get()).body));
  }

  async list<T>(path: string, item: z.ZodType<T>): Promise<T[]> {
    const pageSchema = z.object({ value: z.array(item), nextLink: z.string().nullish() });
    const items: T[] = [];
    for (let next = path, pages = 0; pages < MOST_PAGES; pages++) {
      const { value, nextLink } = await this.get(next, pageSchema);
      items.push(...value);
      if (!nextLink) return items;
      next = nextLink;
    }
    throw new CloudError('transient', `A list from Azure did not end within ${MOST_PAGES} pages.`);
  }

  async #bearer(): Promise<string> {
    const token = await this.#token.get(Infinity);
    if (token.renewAt > this.context.clock.now()) return token.value;
    return (await this.#token.get(1000)).value;
  }

  async #send(request: HttpRequest): Promise<HttpReply> {
    // Links in replies are followed with the token attached.
    if (new URL(request.url).origin !== this.#origin) {
      throw new CloudError('transient', `Refusing to follow a link that leaves ${this.#origin}.`);
    }
    const reply = await this.context.transport(request);
    const reads = reply.headers['x-ms-ratelimit-remaining-subscription-reads'];
    const writes = reply.headers['x-ms-ratelimit-remaining-subscription-writes'];
    if (Number(reads) >= 0) this.reads.report(Number(reads));
    if (Number(writes) >= 0) this.#writes.report(Number(writes));
    if (reply.status < 300) return reply;
    if (reply.status === 401) this.#token.forget();
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    throw new Refusal(reply, [token, /"customData":"([^"]+)"/.exec(request.body ?? '')?.[1] ?? '']);
  }
}

/** Joins path segments so that each stays one segment. */
export function pathOf(...segments: string[]): string {
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
    throw new CloudError('invalid', `${segments.join('/')} is not an Azure resource path.`);
  }
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join('');
}
