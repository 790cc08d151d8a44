import type { PoolSpec } from '../../api/spec.ts';
import { CloudError } from '../../model/errors.ts';
import type { ResolvedImage } from '../driver.ts';
import { ANY_AGE_MS, unlessMissing, type Catalogue } from './catalogue.ts';
import { LABEL } from './labels.ts';
import type { Server } from './replies.ts';
import { hetznerOf, typeOf } from './request.ts';

async function findImage(catalogue: Catalogue, spec: PoolSpec, architecture: string): Promise<number> {
  const { id, name, selector = '' } = hetznerOf(spec).image;
  const filter: Record<string, string> = name ? { name } : { label_selector: selector, type: 'snapshot' };
  const image = id ? await catalogue.image(Number(id)) : await catalogue.newestImage({ ...filter, architecture });
  if (image?.architecture === architecture) return image.id;
  const wanted = id ? `with id ${id}` : name ? `named ${name}` : `whose labels match ${selector}`;
  const message = `Server type ${spec.machineType} needs an ${architecture} image, and the project has none ${wanted}.`;
  throw new CloudError('invalid', message, { reason: 'ImageNotFound' });
}

/** The pool's own servers answer for a type or an image that no longer exists, so that they can still be managed. */
export async function resolveImage(
  catalogue: Catalogue,
  spec: PoolSpec,
  pinned: string | undefined,
  servers: readonly Server[],
): Promise<ResolvedImage> {
  const type = typeOf(spec);
  const { architecture } =
    servers.find(({ server_type }) => server_type.name === type)?.server_type ??
    (await catalogue.serverType(type, ANY_AGE_MS));
  const resolved = (image: string | number): ResolvedImage => ({
    image: String(image),
    architecture: architecture === 'arm' ? 'arm64' : 'amd64',
  });

  if (pinned !== undefined) {
    const known =
      (await catalogue.image(Number(pinned), ANY_AGE_MS).catch(unlessMissing)) ??
      servers.find(({ labels }) => labels[LABEL.image] === pinned)?.server_type;
    if ((known?.architecture ?? architecture) === architecture) return resolved(pinned);
  }
  return resolved(await findImage(catalogue, spec, architecture));
}
