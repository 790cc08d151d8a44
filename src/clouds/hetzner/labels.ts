import { digest } from '../../model/digest.ts';
import { CloudError } from '../../model/errors.ts';
import type { Owner } from '../../model/owner.ts';
import type { Server } from './replies.ts';

export type Labels = Readonly<Record<string, string>>;

const OURS = 'workerpool.dev/';
export const LABEL = {
  cluster: `${OURS}cluster`,
  namespace: `${OURS}namespace`,
  pool: `${OURS}pool`,
  model: `${OURS}model`,
  image: `${OURS}image`,
  adopted: `${OURS}adopted`,
  network: `${OURS}network`,
  address: `${OURS}address`,
  /** cluster-autoscaler claims, and may delete, every server that has it. */
  autoscaler: 'hcloud/node-group',
} as const;

/** Numbered labels that list which tags are ours, as digests of their keys, since keys do not fit in a value. */
const TAG_RECORD = `${OURS}tags-`;
const DIGESTS_PER_LABEL = 7;
const keyDigest = (key: string): string => digest(key).slice(0, 8);

export function markOf({ labels }: Pick<Server, 'labels'>): Owner | undefined {
  const { [LABEL.cluster]: clusterID, [LABEL.namespace]: namespace, [LABEL.pool]: name } = labels;
  if (clusterID === undefined && namespace === undefined && name === undefined) return undefined;
  return { clusterID: clusterID ?? '', namespace: namespace ?? '', name: name ?? '' };
}

export function markLabels({ clusterID, namespace, name }: Owner): Labels {
  return { [LABEL.cluster]: clusterID, [LABEL.namespace]: namespace, [LABEL.pool]: name };
}

export function withoutMarks(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !key.startsWith(OURS)));
}

export function checkTags(tags: Labels = {}): void {
  const key = Object.keys(tags).find((name) => name.startsWith(OURS) || name === LABEL.autoscaler);
  if (key) throw new CloudError('invalid', `The tag ${key} says who owns a server. Remove it from spec.tags.`);
}

/** Returns a function that sets these tags, drops those that we set earlier, and keeps every other label. */
export function tagger(tags: Labels = {}): (labels: Labels) => Labels {
  const digests = Object.keys(tags).map(keyDigest).sort();
  const record: Record<string, string> = {};
  for (let index = 0; index * DIGESTS_PER_LABEL < digests.length; index++) {
    record[TAG_RECORD + index] = digests.slice(index * DIGESTS_PER_LABEL, (index + 1) * DIGESTS_PER_LABEL).join('.');
  }
  return (labels) => {
    const entries = Object.entries(labels);
    const earlier = entries.flatMap(([key, value]) => (key.startsWith(TAG_RECORD) ? value.split('.') : []));
    const dropped = earlier.filter((recorded) => !digests.includes(recorded));
    const isDropped = (key: string): boolean => dropped.length > 0 && dropped.includes(keyDigest(key));
    const kept = entries.filter(([key]) => !key.startsWith(TAG_RECORD) && !isDropped(key));
    return { ...Object.fromEntries(kept), ...tags, ...record };
  };
}

export function differingKeys(a: Labels, b: Labels): string[] {
  return Object.keys({ ...a, ...b }).filter((key) => a[key] !== b[key]);
}

export function isTag(key: string): boolean {
  return !key.startsWith(OURS);
}
