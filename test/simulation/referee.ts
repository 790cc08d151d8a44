import type { World } from '../world/world.ts';
import type { Stranger } from './cast.ts';
import { Ledger } from './ledger.ts';
import { watchBudgets, watchSecrets, watchStranger } from './rules/boundaries.ts';
import { watchDeletions, watchFinalizers, watchNodes } from './rules/deletions.ts';
import { watchGrowth } from './rules/growth.ts';
import { watchReturns, watchVictims } from './rules/victims.ts';

export type Rule =
  | 'touch only what is ours'
  | 'shrink by name'
  | 'absence needs proof'
  | 'a crash is harmless'
  | 'a machine is its unique id'
  | 'drain before deleting'
  | 'destruction has brakes'
  | 'only an edit replaces a healthy machine'
  | 'one writer per group'
  | 'budgets are finite'
  | 'one broken pool delays no other'
  | 'secrets stay secret and tenants apart'
  | 'deletion finishes'
  | 'no more machines than asked for'
  | 'no fewer Ready Nodes than allowed'
  | 'pools converge'
  | 'a settled pool writes nothing'
  | 'nothing throws';

export interface Violation {
  readonly rule: Rule;
  readonly detail: string;
}

/** Judges every request and every change from the moment it is made. */
export class Referee {
  /** The first, after which a run means little. */
  violation?: Violation;
  readonly world: World;
  readonly ledger: Ledger;
  readonly stranger?: Stranger;

  constructor(world: World, stranger?: Stranger) {
    this.world = world;
    this.stranger = stranger;
    this.ledger = new Ledger(world);
    if (stranger) watchStranger(this, stranger);
    const rules = [watchVictims, watchReturns, watchDeletions, watchNodes, watchFinalizers, watchGrowth];
    for (const watch of [...rules, watchBudgets, watchSecrets]) watch(this);
  }

  foul(rule: Rule, detail: string) {
    if (this.violation) return;
    this.violation = { rule, detail };
    this.world.journal.note(`BROKEN: ${rule}: ${detail}`);
  }

  /** Lets time pass, but no further than the first violation. */
  advance(ms: number) {
    return this.world.clock.advance(ms, () => this.violation !== undefined);
  }
}
