// A pool deletes its machines, so a resource is left out when there is doubt that it is a worker.
import { isObject } from '../api/check.ts';
import type { Resource } from './state.ts';

const CONTROL_PLANE = /control|master|etcd|(?<![a-z])(cp|ctrl)(?![a-z])/i;
/** What k3s and RKE2 call a control-plane machine. */
const SERVER = /(?<!ob)server(?!less)/i;
const WORKER = /worker|agent|minion/i;

function labelsOf({ values }: Resource): [string, string][] {
  const labels = values.labels ?? values.tags;
  return isObject(labels) ? Object.entries(labels).map(([key, value]) => [key, String(value)]) : [];
}

/** Its name in the cloud, and the labels that state a role. */
function wordsOf(resource: Resource): string {
  const roles = labelsOf(resource).flatMap(([key, value]) => {
    if (/^(true|yes|)$/i.test(value)) return [key];
    return /role|type|label|pool|group|kind|tier|component/i.test(key) ? [value] : [];
  });
  return [String(resource.values.name), ...roles].join(' ');
}

/** Why `resource` is not imported, if it is not. `included` overrules what is only a guess. */
export function reasonToLeave(resource: Resource, included: boolean): string | undefined {
  const isServer = resource.type === 'hcloud_server';
  if (isServer && labelsOf(resource).some(([key]) => key === 'hcloud/node-group')) {
    return 'cluster-autoscaler owns it, by the label hcloud/node-group';
  }
  if (included) return undefined;
  const own = wordsOf(resource);
  const all = `${resource.address.replace(`${resource.type}.`, '')} ${own}`;
  // Modules often call the resource "server" whatever its role, so in the address that yields to a worker's word.
  if (CONTROL_PLANE.test(all) || SERVER.test(WORKER.test(all) ? own : all))
    return 'it looks like part of a control plane; if it is a worker, name it with --include';
  // Loose servers are also bastions and databases, and a "node" or a "pool" may have any role.
  if (isServer && !WORKER.test(all)) return 'nothing says that it is a worker; if it is, name it with --include';
  return undefined;
}

/** Whether `address`, as the user typed it, names this instance, its resource or a module that holds it. */
export function isNamedBy(resource: Resource, address: string): boolean {
  return [resource.address, resource.block].some(
    (own) => own === address || own.startsWith(`${address}.`) || own.startsWith(`${address}[`),
  );
}
