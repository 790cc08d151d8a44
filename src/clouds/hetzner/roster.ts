import type { Clock } from '../../model/clock.ts';
import type { Priority } from '../budget.ts';
import { differingKeys } from './labels.ts';
import type { Listing } from './listing.ts';
import type { Project } from './project.ts';
import type { Server } from './replies.ts';

/** How long a list may take to show a write. */
export const LIST_LAG_MS = 10_000;
const REMEMBER_GONE_MS = 600_000;

/** What one pool knows of its servers beyond the list, which can lag and can skip one between pages. */
export class Roster {
  readonly #project: Project;
  readonly #clock: Clock;
  #members = new Map<number, Server>();
  /** Servers that we made and no list has shown yet, with the time until which the reply stands in. */
  readonly #unlisted = new Map<number, number>();
  /** Servers whose entry here is newer than any list so far. */
  readonly #newer = new Set<number>();
  readonly #gone = new Map<number, { readonly name?: string; readonly at: number }>();

  constructor(project: Project, clock: Clock) {
    this.#project = project;
    this.#clock = clock;
  }

  get members(): Server[] {
    return [...this.#members.values()].sort((a, b) => a.id - b.id);
  }

  get(id: number): Server | undefined {
    return this.#members.get(id);
  }

  /** The listed `candidates`, and every member or `wanted` id that is not proved to be gone. */
  async read(
    listing: Listing,
    candidates: readonly Server[],
    wanted: readonly number[],
    priority: Priority,
  ): Promise<Server[]> {
    const now = this.#clock.now();
    const ids = new Set([...candidates.map(({ id }) => id), ...this.#members.keys(), ...wanted]);
    for (const [id, { at }] of this.#gone) if (!ids.has(id) && now - at > REMEMBER_GONE_MS) this.#gone.delete(id);

    const servers: Server[] = [];
    for (const id of ids) {
      if (this.#gone.has(id)) continue;
      const known = this.#members.get(id);
      let server = listing.get(id);
      if (server) this.#unlisted.delete(id);
      else if ((this.#unlisted.get(id) ?? 0) > now) server = known;
      const listed = server;
      if (!server || (known && this.#newer.has(id) && differingKeys(server.labels, known.labels).length > 0)) {
        server = await this.#project.server(id, priority);
      }
      if (listed && server && differingKeys(listed.labels, server.labels).length === 0) this.#newer.delete(id);
      if (server) servers.push(server);
      else this.lost(id);
    }
    return servers;
  }

  keep(members: readonly Server[]): void {
    this.#members = new Map(members.map((server) => [server.id, server]));
  }

  created(server: Server): void {
    this.#members.set(server.id, server);
    this.#unlisted.set(server.id, this.#clock.now() + LIST_LAG_MS);
  }

  /** Takes a server as it was read by id or written. */
  updated(server: Server): void {
    this.#members.set(server.id, server);
    this.#newer.add(server.id);
    this.#gone.delete(server.id);
  }

  lost(id: number): void {
    this.#gone.set(id, { name: this.#members.get(id)?.name, at: this.#clock.now() });
    this.#members.delete(id);
    this.#unlisted.delete(id);
    this.#newer.delete(id);
  }

  isGone(id: number): boolean {
    return this.#gone.has(id);
  }

  recentlyHeld(name: string): boolean {
    return this.#gone.values().some((server) => server.name === name);
  }
}
