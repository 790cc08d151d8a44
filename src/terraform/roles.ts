// A pool deletes its machines, so a resource is left out when there is doubt that it is a worker.
import { isObject } from '../api/check.ts';
import type { Resource } from './state.ts';

const CONTROL_PLANE = /control|master|etcd|(?<![a-z])(cp|ctrl)(?![a-z])/i;
const WORKER = /worker|agent|minion|node|pool/i;

function labelsOf({ values }: Resource): [string, string][] {
  const labels = values.labels ?? values.tags;
  return isObject(labels) ? Object.entries(labels).map(([key, value]) => [key, String(value)]) : [];
}

/** Its address, its name in the cloud, and the labels that state a role. */
function wordsOf(resource: Resource): string {
  const roles = labelsOf(resource).flatMap(([key, value]) => {
    if (/^(true|yes|)$/i.test(value)) return [key];
    return /role|type|label|pool|group|kind|tier|component/i.test(key) ? [value] : [];
  });
  return [resource.address, String(resource.values.name), ...roles].join(' ');
}

/** Why `resource` is not imported, if it is not. `included` overrules what is only a guess. */
export function reasonToLeave(resource: Resource, included: boolean): string | undefined {
  const isServer = resource.type === 'hcloud_server';
  if (isServer && labelsOf(resource).some(([key]) => key === 'hcloud/node-group')) {
    return 'cluster-autoscaler owns it, by the label hcloud/node-group';
  }
  if (included) return undefined;
  const words = wordsOf(resource);
  if (CONTROL_PLANE.test(words))
    return 'it looks like part of a control plane; if it is a worker, name it with --include';
  // Loose servers are also bastions and databases, and some control planes are just called "server".
  if (isServer && !WORKER.test(words)) return 'nothing says that it is a worker; if it is, name it with --include';
  return undefined;
}

/** Whether `address`, as the user typed it, names this instance, its resource or a module that holds it. */
export function isNamedBy(resource: Resource, address: string): boolean {
  return [resource.address, resource.block].some(
    (own) => own === address || own.startsWith(`${address}.`) || own.startsWith(`${address}[`),
  );
}
