import { CloudError } from '../../model/errors.ts';
import type { ResolvedImage, Target } from '../driver.ts';
import type { ComputeApi } from './api.ts';
import { unlessMissing } from './errors.ts';
import { gcpOf } from './marks.ts';
import { pathOf } from './resources.ts';

const ARCHITECTURES: Partial<Record<string, ResolvedImage['architecture']>> = { ARM64: 'arm64', X86_64: 'amd64' };
/** Only for a machine type that does not state its architecture. */
const ARM_SERIES = /^([a-z]\d+a|a4x)-/;

export async function resolveImage(
  api: ComputeApi,
  target: Target,
  pinned: string | undefined,
): Promise<ResolvedImage> {
  const type = await api.machineType(target.spec.machineType);
  const architecture = ARCHITECTURES[type.architecture ?? ''] ?? (ARM_SERIES.test(type.name) ? 'arm64' : 'amd64');
  // An image that states none may fit any type.
  const fits = (stated = ''): boolean => (ARCHITECTURES[stated] ?? architecture) === architecture;
  const { image, arm64Image = image } = gcpOf(target);
  const path = pathOf(architecture === 'arm64' ? arm64Image : image);
  if (pinned) {
    // A pin stays even if its image was deleted: moving it would replace every machine unasked.
    const known = await unlessMissing(api.image(pinned));
    const sources = [pinned, pinned.replace(/[^/]+$/, `family/${known?.family ?? ''}`)];
    // An image that states no architecture still tells which of the two fields it came from.
    const fromOtherField =
      !sources.includes(path) && [image, arm64Image].some((link) => sources.includes(pathOf(link)));
    if (fits(known?.architecture) && !fromOtherField) return { image: pinned, architecture };
  }

  const found = await unlessMissing(api.image(path));
  if (!found) {
    throw new CloudError('invalid', `GCP has no image ${path}. Correct the pool's image.`, { reason: 'ImageNotFound' });
  }
  if (!fits(found.architecture)) {
    const field = architecture === 'arm64' ? 'arm64Image' : 'image';
    throw new CloudError(
      'invalid',
      `${type.name} needs an ${architecture} image, and ${path} is ${found.architecture}. Set spec.gcp.${field} to one.`,
    );
  }
  return { image: `projects/${path.split('/')[1]}/global/images/${found.name}`, architecture };
}
