/** The mark that every create call carries. Each part is a valid Kubernetes label value. */
export interface Owner {
  readonly clusterID: string;
  readonly namespace: string;
  readonly name: string;
}

/**
 * Who holds a pool's name in the cloud. `unmarked` is taken only with `adopt`; `yielded` is the same pool's mark from
 * the cluster that the take-over annotation names.
 */
export type Ownership = 'absent' | 'ours' | 'unmarked' | 'yielded' | 'foreign';

export function ownershipOf(mark: Owner | undefined, us: Owner, takeOver?: string): Exclude<Ownership, 'absent'> {
  if (!mark) return 'unmarked';
  if (mark.namespace !== us.namespace || mark.name !== us.name) return 'foreign';
  if (mark.clusterID === us.clusterID) return 'ours';
  return mark.clusterID === takeOver ? 'yielded' : 'foreign';
}

export function ownerText(owner: Owner): string {
  return `${owner.clusterID}/${owner.namespace}/${owner.name}`;
}
