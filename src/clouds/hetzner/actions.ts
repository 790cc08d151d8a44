import type { Priority } from '../budget.ts';
import type { Client } from './client.ts';
import { actionsReply, type Action, type Server } from './replies.ts';

const IDS_PER_CALL = 25;

/** The present state of those actions that still ran. One that Hetzner no longer knows is left out. */
export async function pollActions(
  client: Client,
  actions: readonly Action[],
  priority: Priority,
): Promise<Map<number, Action>> {
  const current = new Map(actions.filter(({ status }) => status !== 'running').map((action) => [action.id, action]));
  const running = actions.map(({ id }) => id).filter((id) => !current.has(id));
  for (let start = 0; start < running.length; start += IDS_PER_CALL) {
    const query = { id: running.slice(start, start + IDS_PER_CALL) };
    const reply = await client.call({ what: 'read actions', path: '/actions', query, reply: actionsReply, priority });
    for (const action of reply.actions) current.set(action.id, action);
  }
  return current;
}

/** A server's earliest actions, which are those of its setup. */
export async function readHistory(client: Client, server: Server, priority: Priority): Promise<Action[]> {
  const reply = await client.find({
    what: `read the actions of server ${server.name}`,
    path: `/servers/${server.id}/actions`,
    query: { sort: 'id:asc', per_page: 50 },
    reply: actionsReply,
    priority,
  });
  return reply?.actions ?? [];
}
