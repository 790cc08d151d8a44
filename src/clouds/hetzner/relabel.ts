import type { Target } from '../driver.ts';
import { standingOf } from './claim.ts';
import { hasKind } from './errors.ts';
import { differingKeys, LABEL, type Labels } from './labels.ts';
import type { Project } from './project.ts';
import { serverReply, type Server } from './replies.ts';

/**
 * PUT replaces all labels and takes no precondition, so they are read again just before it, and a server that has
 * changed hands since it was listed is left alone. Returns the server as it now is, if it still exists.
 */
export async function relabel(
  project: Project,
  target: Target,
  listed: Server,
  change: (labels: Labels) => Labels,
): Promise<Server | undefined> {
  const server = await project.server(listed.id, 'write');
  if (!server || standingOf(server, target) !== standingOf(listed, target)) return server;
  if (server.labels[LABEL.autoscaler] !== listed.labels[LABEL.autoscaler]) return server;
  const labels = change(server.labels);
  if (differingKeys(server.labels, labels).length === 0) return server;
  try {
    const call = { what: `label server ${server.name}`, path: `/servers/${server.id}`, reply: serverReply };
    return (await project.client.find({ ...call, method: 'PUT', body: { labels } }))?.server;
  } catch (error) {
    if (!hasKind(error, 'transient')) throw error;
    // Perhaps only the reply was lost.
    const after = await project.server(server.id, 'write');
    if (after && differingKeys(after.labels, labels).length > 0) throw error;
    return after;
  }
}
