import type { VirtualMachineScaleSet, VirtualMachineScaleSetVM } from '@azure/arm-compute';
import * as sets from '@azure/arm-compute/api/virtualMachineScaleSets';
import * as members from '@azure/arm-compute/api/virtualMachineScaleSetVMs';
import { z } from 'zod';
import { Budget, type Priority } from '../budget.ts';
import type { Account } from './account.ts';
import { problemSchema, unlessMissing } from './errors.ts';

const operationSchema = z.object({ status: z.string(), error: problemSchema.nullish() });

/** The URL of the operation that carries out an accepted write. */
export type Accepted = string | undefined;

interface Listening {
  onResponse(response: { headers: { get(name: string): string | undefined } }): void;
}

/** The calls on one scale set, each within the limit that Compute sets per resource. */
export class ScaleSetApi {
  readonly gets: Budget;
  /** How many pages the last list had. */
  pages = 1;
  readonly #account: Account;
  readonly #at: readonly [Account['client'], group: string, name: string];
  readonly #budgets: Record<'create' | 'update' | 'delete' | 'view' | 'operation', Budget>;

  constructor(account: Account, group: string, name: string) {
    const budget = (what: string, size: number): Budget =>
      new Budget({ name: `the scale set's ${what} budget`, size, perSecond: size / 180 }, account.context.clock);
    this.#account = account;
    this.#at = [account.client, group, name];
    this.gets = budget('read', 36);
    this.#budgets = {
      create: budget('create', 12),
      update: budget('update', 12),
      delete: budget('delete', 12),
      view: budget('instance view', 30),
      operation: budget('operation', 45),
    };
  }

  get(priority: Priority): Promise<VirtualMachineScaleSet | undefined> {
    const cost = { priority, own: this.gets, shared: this.#account.scaleSetReads };
    return unlessMissing(this.#account.call(cost, () => sets.get(...this.#at)));
  }

  list(priority: Priority): Promise<VirtualMachineScaleSetVM[] | undefined> {
    const read = async (): Promise<VirtualMachineScaleSetVM[]> => {
      const pages = [];
      for await (const page of members.list(...this.#at, { expand: 'instanceView' }).byPage()) pages.push(page);
      this.pages = pages.length;
      return pages.flat();
    };
    return unlessMissing(this.#account.call({ priority }, read));
  }

  member(instanceId: string): Promise<VirtualMachineScaleSetVM | undefined> {
    return unlessMissing(this.#account.call({ priority: 'read' }, () => members.get(...this.#at, instanceId)));
  }

  /** A count of the members that does not come from their list. */
  async headcount(): Promise<number> {
    const cost = { priority: 'read', own: this.#budgets.view } as const;
    const view = await this.#account.call(cost, () => sets.getInstanceView(...this.#at));
    return (view.virtualMachine?.statusesSummary ?? []).reduce((sum, { count = 0 }) => sum + count, 0);
  }

  /** Read directly, since the SDK's poller drops a failed operation's code. */
  operation(url: string): Promise<z.output<typeof operationSchema>> {
    return this.#account.get(url, operationSchema, { priority: 'read', own: this.#budgets.operation });
  }

  create(body: VirtualMachineScaleSet): Promise<Accepted> {
    return this.#start(this.#budgets.create, (options) =>
      sets.createOrUpdate(...this.#at, body, { ...options, ifNoneMatch: '*' }),
    );
  }

  /** Always a PUT: Azure is known to check its etag, and the PATCH model lacks fields of a network interface. */
  update(body: VirtualMachineScaleSet, ifMatch: string | undefined): Promise<Accepted> {
    return this.#start(this.#budgets.update, (options) =>
      sets.createOrUpdate(...this.#at, body, { ...options, ifMatch }),
    );
  }

  deleteInstances(instanceIds: string[]): Promise<Accepted> {
    return this.#start(undefined, (options) => sets.deleteInstances(...this.#at, { instanceIds }, options));
  }

  delete(): Promise<Accepted> {
    return this.#start(this.#budgets.delete, (options) => sets.$delete(...this.#at, options));
  }

  #start(own: Budget | undefined, begin: (options: Listening) => { submitted(): Promise<void> }): Promise<Accepted> {
    return this.#account.call({ priority: 'write', own }, async () => {
      let url: Accepted;
      await begin({ onResponse: ({ headers }) => void (url = headers.get('azure-asyncoperation')) }).submitted();
      return url;
    });
  }
}
