import { z } from 'zod';
import { CloudError } from '../../model/errors.ts';
import { pathOf, type Account } from './account.ts';
import { Cached } from '../cached.ts';
import { Refusal } from './errors.ts';
import { same } from './names.ts';

const VERSION = '?api-version=2022-10-01';
const KEPT_MS = 60_000;

const settingSchema = z.object({
  id: z.string(),
  name: z.string(),
  properties: z.looseObject({ enabled: z.boolean().nullish(), targetResourceUri: z.string().nullish() }),
});

export type AutoscaleSetting = z.output<typeof settingSchema>;

/** A subscription's enabled autoscale settings, from one list that all of its pools share. */
export class AutoscaleSettings {
  readonly #account: Account;
  readonly #cached: Cached<readonly AutoscaleSetting[]>;
  #known: readonly AutoscaleSetting[] = [];
  #retryAt = 0;
  #warned = false;

  constructor(account: Account) {
    this.#account = account;
    this.#cached = new Cached(account.context.clock, () => this.#list());
  }

  /** Goes by the last list if there is no new one, since a pool must be refilled while Azure Monitor is down. */
  async known(scaleSetID: string): Promise<AutoscaleSetting[]> {
    const { clock } = this.#account.context;
    try {
      if (clock.now() >= this.#retryAt) await this.#cached.get(KEPT_MS);
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      this.#retryAt = clock.now() + (error.retryAfterMs ?? KEPT_MS);
    }
    return targeting(this.#known, scaleSetID);
  }

  async fresh(scaleSetID: string): Promise<AutoscaleSetting[]> {
    this.#cached.forget();
    return targeting(await this.#cached.get(0), scaleSetID);
  }

  async disable({ id, properties }: AutoscaleSetting): Promise<void> {
    const resource = this.#account.client.pathUnchecked(pathOf(...id.split('/').slice(1)) + VERSION);
    // Even a PATCH must repeat the profiles.
    const body = { properties: { ...properties, enabled: false } };
    try {
      await this.#account.call({ priority: 'write' }, () => resource.patch({ body }));
    } finally {
      this.#cached.forget();
    }
  }

  async #list(): Promise<readonly AutoscaleSetting[]> {
    const { client, context, name } = this.#account;
    const path = pathOf('subscriptions', client.subscriptionId, 'providers', 'Microsoft.Insights', 'autoscalesettings');
    const settings = await this.#account.list(path + VERSION, settingSchema).catch((error: unknown) => {
      const unregistered =
        error instanceof Refusal && /^(MissingSubscriptionRegistration|SubscriptionNotRegistered)/.test(error.message);
      if (!(error instanceof Refusal) || (error.status !== 403 && !unregistered)) throw error;
      if (!this.#warned)
        context.log.warn({ account: name, error: error.message }, 'Cannot look for autoscale settings');
      this.#warned = true;
      return [];
    });
    return (this.#known = settings.filter(({ properties }) => properties.enabled));
  }
}

function targeting(settings: readonly AutoscaleSetting[], scaleSetID: string): AutoscaleSetting[] {
  return settings.filter(({ properties }) => same(properties.targetResourceUri ?? '', scaleSetID));
}
