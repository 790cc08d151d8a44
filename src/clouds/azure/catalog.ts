import { z } from 'zod';
import { ARM_SIZE_NAME, type AzureSpec } from '../../api/azure.ts';
import { CloudError } from '../../model/errors.ts';
import type { ResolvedImage } from '../driver.ts';
import { pathOf, type Account } from './account.ts';
import { Cached } from '../cached.ts';
import { Refusal } from './errors.ts';
import { follows, imageFor, imageText, isMoving, seriesOf } from './image.ts';
import { plainLocation } from './names.ts';

type Architecture = ResolvedImage['architecture'];

const SIZES_KEPT_MS = 24 * 3_600_000;
const UNKNOWN_SIZE_RECHECK_MS = 300_000;

const skuSchema = z.object({
  resourceType: z.string(),
  name: z.string(),
  capabilities: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
});
const excludable = z.object({ name: z.string().optional(), excludeFromLatest: z.boolean().nullish() });
const galleryVersionSchema = z.object({
  name: z.string(),
  properties: excludable.extend({
    provisioningState: z.string().default('Succeeded'),
    publishingProfile: excludable.extend({ targetRegions: z.array(excludable).nullish() }).nullish(),
  }),
});

/** Which sizes and image versions an account can use. */
export class Catalog {
  readonly #account: Account;
  readonly #sizes = new Map<string, Cached<Map<string, Architecture>>>();

  constructor(account: Account) {
    this.#account = account;
  }

  async resolve(azure: AzureSpec, size: string, pinned: string | undefined): Promise<ResolvedImage> {
    const location = plainLocation(azure.location);
    const architecture = await this.#architecture(size, location);
    const image = imageText(imageFor(azure, architecture));
    const series = seriesOf(image);
    if (series === undefined || !isMoving(image)) return { image, architecture };
    if (pinned !== undefined && !isMoving(pinned) && follows(pinned, image)) return { image: pinned, architecture };
    const versions = await (image.startsWith('/')
      ? this.#galleryVersions(series, location)
      : this.#marketplaceVersions(series, location));
    const newest = versions.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1);
    if (newest === undefined) throw new CloudError('invalid', `The image ${image} has no version in ${location}.`);
    return { image: series + newest, architecture };
  }

  async #architecture(size: string, location: string): Promise<Architecture> {
    const cached = this.#sizes.get(location) ?? new Cached(this.#account.context.clock, () => this.#list(location));
    this.#sizes.set(location, cached);
    let sizes = await cached.get(SIZES_KEPT_MS);
    if (!sizes.has(size.toLowerCase())) sizes = await cached.get(UNKNOWN_SIZE_RECHECK_MS);
    // An identity that is confined to resource groups sees no sizes. Azure then checks the name at the write.
    if (sizes.size === 0) return ARM_SIZE_NAME.test(size) ? 'arm64' : 'amd64';
    const architecture = sizes.get(size.toLowerCase());
    if (!architecture) throw new CloudError('invalid', `Azure has no VM size ${size} in ${location}.`);
    return architecture;
  }

  async #list(location: string): Promise<Map<string, Architecture>> {
    const filter = encodeURIComponent(`location eq '${location.replaceAll("'", "''")}'`);
    const path = `${this.#provider('skus')}?api-version=2021-07-01&$filter=${filter}`;
    const skus = await this.#account.list(path, skuSchema).catch((error: unknown) => {
      if (error instanceof Refusal && error.status === 403) return [];
      throw error;
    });
    const sizes = new Map<string, Architecture>();
    for (const sku of skus.filter(({ resourceType }) => resourceType === 'virtualMachines')) {
      const arm = sku.capabilities?.some(({ name, value }) => name === 'CpuArchitectureType' && /arm/i.test(value));
      sizes.set(sku.name.toLowerCase(), arm ? 'arm64' : 'amd64');
    }
    return sizes;
  }

  async #galleryVersions(series: string, location: string): Promise<string[]> {
    const scope = /^\/subscriptions\//i.test(series) ? '' : this.#provider('locations', location);
    const path = `${scope}${pathOf(...series.split('/').slice(1, -1))}?api-version=2024-03-03`;
    const versions = await this.#account.list(path, galleryVersionSchema);
    const eligible = versions.filter(({ properties }) => {
      const { excludeFromLatest, targetRegions } = properties.publishingProfile ?? {};
      const here = targetRegions?.find(({ name = '' }) => plainLocation(name) === location);
      const excluded = here?.excludeFromLatest ?? excludeFromLatest ?? properties.excludeFromLatest;
      return properties.provisioningState === 'Succeeded' && !excluded && (!targetRegions || here);
    });
    return eligible.map(({ name }) => name);
  }

  async #marketplaceVersions(series: string, location: string): Promise<string[]> {
    const [publisher = '', offer = '', sku = ''] = series.split(':');
    const offers = this.#provider('locations', location, 'publishers', publisher, 'artifacttypes', 'vmimage', 'offers');
    const path = `${offers}${pathOf(offer, 'skus', sku, 'versions')}?api-version=2026-04-01`;
    return (await this.#account.get(path, z.array(z.object({ name: z.string() })))).map(({ name }) => name);
  }

  #provider(...segments: string[]): string {
    return pathOf('subscriptions', this.#account.client.subscriptionId, 'providers', 'Microsoft.Compute', ...segments);
  }
}
