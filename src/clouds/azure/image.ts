import type { ImageReference } from '@azure/arm-compute';
import type { AzureImage, AzureSpec } from '../../api/azure.ts';
import type { ResolvedImage } from '../driver.ts';

const GALLERY_IMAGE = /^(.*\/(?:shared|community)?galleries\/[^/]+\/images\/[^/]+)(?:\/versions\/([^/]+))?$/i;

export function imageFor(azure: AzureSpec, architecture: ResolvedImage['architecture']): AzureImage {
  return (architecture === 'arm64' ? azure.arm64Image : undefined) ?? azure.image;
}

/** An image as status shows it: a resource id, or PUBLISHER:OFFER:SKU:VERSION. */
export function imageText(image: ImageReference = {}): string {
  const id = image.id ?? image.sharedGalleryImageId ?? image.communityGalleryImageId;
  return id ?? [image.publisher, image.offer, image.sku, image.version ?? 'latest'].join(':');
}

export function imageReference(text: string): ImageReference {
  if (/^\/sharedGalleries\//i.test(text)) return { sharedGalleryImageId: text };
  if (/^\/communityGalleries\//i.test(text)) return { communityGalleryImageId: text };
  if (text.startsWith('/')) return { id: text };
  const [publisher, offer, sku, version] = text.split(':');
  return { publisher, offer, sku, version };
}

/** The text up to where the version goes. Only a managed image has no versions. */
export function seriesOf(text: string): string | undefined {
  if (!text.startsWith('/')) return text.slice(0, text.lastIndexOf(':') + 1);
  const definition = GALLERY_IMAGE.exec(text)?.[1];
  return definition && `${definition}/versions/`;
}

export function isMoving(text: string): boolean {
  const series = seriesOf(text);
  return series !== undefined && /^(latest)?$/i.test(text.slice(series.length));
}

/** Whether `text` is a version that the moving image may stand for. */
export function follows(text: string, moving: string): boolean {
  return isMoving(moving) && seriesOf(text)?.toLowerCase() === seriesOf(moving)?.toLowerCase();
}
