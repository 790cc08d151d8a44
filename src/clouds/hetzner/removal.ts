import { CloudError, type Failure } from '../../model/errors.ts';
import type { Priority } from '../budget.ts';
import type { Target } from '../driver.ts';
import { pollActions } from './actions.ts';
import { standingOf } from './claim.ts';
import { actionFailure, hasCode, hasKind } from './errors.ts';
import type { Project } from './project.ts';
import { actionReply, type Action, type Server } from './replies.ts';
import type { Roster } from './roster.ts';

const BATCH = 25;

/** Deletes servers. One leaves the list at once but holds its name and address until its action ends. */
export class Removal {
  readonly #project: Project;
  readonly #roster: Roster;
  readonly #underWay = new Map<number, { readonly server: Server; readonly action: Action }>();

  constructor(project: Project, roster: Roster) {
    this.#project = project;
    this.#roster = roster;
  }

  get servers(): Server[] {
    return [...this.#underWay.values()].map(({ server }) => ({ ...server, status: 'deleting' }));
  }

  /** Returns the deletions that have failed, whose servers are the pool's again. */
  async refresh(priority: Priority): Promise<Failure[]> {
    const actions = [...this.#underWay.values()].map(({ action }) => action);
    const current = await pollActions(this.#project.client, actions, priority);
    const failures: Failure[] = [];
    for (const [id, { server, action }] of this.#underWay) {
      const { status, error } = current.get(action.id) ?? {};
      if (status === 'running') continue;
      this.#underWay.delete(id);
      if (!error) continue;
      failures.push(actionFailure(server.name, action.command, error));
      this.#roster.updated(server);
    }
    return failures;
  }

  /** One server that is locked or protected does not hold up the others. */
  async remove(target: Target, servers: readonly Server[]): Promise<void> {
    let obstacle: CloudError | undefined;
    let removed = 0;
    for (const { id } of servers.filter(({ status }) => status !== 'deleting')) {
      try {
        await this.#removeOne(target, id);
        if (++removed === BATCH) break;
      } catch (error) {
        if (!hasKind(error, 'conflict', 'denied')) throw error;
        if (error.kind === 'conflict') obstacle ??= new CloudError('conflict', error.message, { retryAfterMs: 2000 });
        else if (!hasCode(error, 'protected')) throw error;
        else
          obstacle = new CloudError('denied', `${error.message} Turn its protection off.`, {
            reason: 'DeleteProtected',
          });
      }
    }
    if (obstacle) throw obstacle;
  }

  async #removeOne(target: Target, id: number): Promise<void> {
    // DELETE takes no precondition, and the list may be older than a change of owner.
    const server = await this.#project.server(id, 'write');
    if (server && (server.status === 'deleting' || standingOf(server, target) !== 'ours')) {
      return this.#roster.updated(server);
    }
    if (server) {
      try {
        const call = { what: `delete server ${server.name}`, path: `/servers/${id}`, reply: actionReply };
        const reply = await this.#project.client.find({ ...call, method: 'DELETE' });
        if (reply) this.#underWay.set(id, { server, action: reply.action });
      } catch (error) {
        // Perhaps only the reply was lost.
        if (!hasKind(error, 'transient')) throw error;
        if (((await this.#project.server(id, 'write'))?.status ?? 'deleting') !== 'deleting') throw error;
      }
    }
    this.#roster.lost(id);
  }
}
