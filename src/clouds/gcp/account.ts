import { backoffMs } from '../../model/clock.ts';
import { CloudError } from '../../model/errors.ts';
import { Budget, type Priority } from '../budget.ts';
import type { CloudContext } from '../driver.ts';
import type { HttpRequest } from '../transport.ts';
import { refusalOf } from './errors.ts';
import type { AccessToken, TokenSource } from './identity.ts';

const RENEW_BEFORE_MS = 120_000;
const MINUTE_MS = 60_000;

/** A full bucket and a minute's refill make 1,500, so that no calendar minute can hold more. */
const RATE = { size: 300, perSecond: 20 };
/** Enough to read a group with its operations, templates and image. */
const CALLS_PER_TURN = 10;

/** One identity's access token, which concurrent calls share. */
export class Login {
  readonly #source: TokenSource;
  #token?: AccessToken;
  #renewal?: Promise<AccessToken>;

  constructor(source: TokenSource) {
    this.#source = source;
  }

  async token(now: number): Promise<string> {
    if (!this.#token || this.#token.expiresAt - RENEW_BEFORE_MS < now) {
      this.#renewal ??= this.#source().finally(() => (this.#renewal = undefined));
      this.#token = await this.#renewal;
    }
    return this.#token.value;
  }

  forget(): void {
    this.#token = undefined;
  }
}

/** One project's rate limit, which every identity that the project lets in shares. */
export class Account {
  readonly budget: Budget;
  readonly #context: CloudContext;
  readonly #endpoint: string;
  /** Any tenant can name any project, so an identity has a budget of its own until the project has answered it. */
  readonly #budgets = new WeakMap<Login, Budget>();
  readonly #newBudget: () => Budget;
  #throttles = 0;

  constructor(context: CloudContext, endpoint: string, project: string) {
    this.#context = context;
    this.#endpoint = endpoint;
    this.#newBudget = () => new Budget({ name: `the API budget of GCP project ${project}`, ...RATE }, context.clock);
    this.budget = this.#newBudget();
  }

  /** Sends a request whose URL is only a path and query. Returns the body, or throws a CloudError. */
  async send(login: Login, priority: Priority, request: HttpRequest, secret = ''): Promise<string> {
    const { clock, transport } = this.#context;
    const token = await login.token(clock.now());
    const budget = this.#budgets.get(login) ?? this.#newBudget();
    this.#budgets.set(login, budget);
    budget.spend(priority, CALLS_PER_TURN);
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const reply = await transport({ ...request, url: new URL(request.url, this.#endpoint).href, headers });
    if (reply.status === 200 || reply.status === 404) this.#budgets.set(login, this.budget);
    if (reply.status === 200) {
      this.#throttles = 0;
      return reply.body;
    }
    if (reply.status === 401) login.forget();
    const error = refusalOf(reply, `${token} ${secret}`);
    if (error.kind !== 'throttled') throw error;
    const untilRefill = MINUTE_MS - (clock.now() % MINUTE_MS);
    const retryAfterMs = Number(reply.headers['retry-after']) * 1000 || backoffMs(++this.#throttles, 2000, untilRefill);
    budget.pause(retryAfterMs, error.message);
    throw new CloudError('throttled', error.message, { retryAfterMs });
  }
}
