import type { CloudName } from '../api/spec.ts';
import type { Resource } from './state.ts';

/** Bootstrap data as state holds it: whole, as hashes of a given function, or (neither field) not at all. */
export interface StoredBootstrap {
  readonly bytes?: Buffer;
  readonly hashes?: { readonly values: readonly string[]; readonly of: (bytes: Buffer) => string };
}

/** What one cloud's importer makes of one group. */
export interface Candidate {
  readonly cloud: CloudName;
  /** The group's name in the cloud. */
  readonly name: string;
  /** Tells it from a namesake. */
  readonly location: string;
  /** Unchecked, and without the fields that all imported pools share. */
  readonly spec: Record<string, unknown> & { readonly tags: Record<string, string> };
  readonly bootstrap: StoredBootstrap;
  /** What Terraform must forget along with the group, such as its template. */
  readonly companions: readonly Resource[];
  readonly notes: readonly string[];
}

/** A scale set, a managed instance group or a series of servers. `convert` throws Unsupported. */
export interface Group {
  readonly members: readonly Resource[];
  readonly convert: () => Candidate;
}

/** The state's resources by type. */
export type Inventory = (...types: string[]) => Resource[];
