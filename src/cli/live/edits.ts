import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../../api/check.ts';
import type { PoolManifest } from '../../api/manifest.ts';
import { GROUP, poolPath } from '../../api/names.ts';
import type { Pool } from '../../api/pool.ts';
import { hasStatus, type KubeApi } from '../../kube/api.ts';
import type { Change } from '../../model/observation.ts';

/** The pool as it would be stored once the manifest was applied. */
export function overlay(manifest: PoolManifest, namespace: string, live: Pool | undefined): Pool {
  const { name } = manifest.metadata;
  const ours = Object.entries(manifest.metadata.annotations).filter(([key]) => key.startsWith(`${GROUP}/`));
  const annotations = { ...live?.metadata.annotations, ...Object.fromEntries(ours) };
  const { replicas = manifest.spec.clusterAutoscaler ? undefined : live?.spec.replicas } = manifest.spec;
  const spec = { ...manifest.spec, replicas };
  if (live) return { metadata: { ...live.metadata, annotations }, spec, status: live.status };
  const unborn = { uid: '', resourceVersion: '', generation: 1, creationTimestamp: '', finalizers: [] };
  // Its lender would otherwise wait for its first report.
  return { metadata: { ...unborn, name, namespace, annotations }, spec, status: { shortfall: 0 } };
}

const fieldsOf = (value: unknown): Map<string, unknown> => new Map(isObject(value) ? Object.entries(value) : []);

/** The members that differ, each with its value on either side. */
function differing(from: unknown, to: unknown): [string, unknown, unknown][] {
  const [before, after] = [fieldsOf(from), fieldsOf(to)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((key): [string, unknown, unknown] => [key, before.get(key), after.get(key)])
    .filter(([, a, b]) => !isDeepStrictEqual(a, b));
}

function mergePatch(from: unknown, to: unknown): unknown {
  if (!isObject(from) || !isObject(to)) return to ?? null;
  return Object.fromEntries(differing(from, to).map(([key, a, b]) => [key, mergePatch(a, b)]));
}

const show = (value: unknown): string | undefined => (typeof value === 'string' ? value : JSON.stringify(value));

function leaves(from: unknown, to: unknown, field: string): Change[] {
  if (isObject(from) || isObject(to)) {
    return differing(from, to).flatMap(([key, a, b]) => leaves(a, b, `${field}.${key}`));
  }
  // People keep tokens in instance metadata.
  return [field.startsWith('spec.gcp.metadata.') ? { field } : { field, from: show(from), to: show(to) }];
}

export function editsOf(live: Pool, edited: Pool): Change[] {
  return [
    ...leaves(live.metadata.annotations, edited.metadata.annotations, 'metadata.annotations'),
    ...leaves(live.spec, edited.spec, 'spec'),
  ];
}

/** Asks the API server, in a dry run, whether it would take the edit. */
export async function tryEdit(api: KubeApi, live: Pool, edited: Pool): Promise<{ refusal?: string; note?: string }> {
  if (differing(live.spec, edited.spec).length === 0) return {};
  try {
    await api.request({
      method: 'PATCH',
      path: poolPath(live.metadata.namespace, live.metadata.name),
      query: { dryRun: 'All' },
      body: { spec: mergePatch(live.spec, edited.spec) },
    });
    return {};
  } catch (error) {
    if (hasStatus(error, 400, 422)) return { refusal: `The API server would refuse this edit: ${error.message}` };
    if (!hasStatus(error, 403)) throw error;
    return { note: `The API server was not asked whether it would take this edit: ${error.message}` };
  }
}
