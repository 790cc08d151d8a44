import { z } from 'zod';
import type { Fault, SimulatedReply, SimulatedRequest, Surroundings } from '../cloud.ts';
import { ArmError, checked, invalid, merged, notFound, readJson } from './arm.ts';
import { Autoscale } from './autoscale.ts';
import { Images, sizeNamed } from './catalog.ts';
import type { Policy } from './limits.ts';
import { changedModel, newModel, type Model } from './model.ts';
import { LIST_LAG_MS, ScaleSet, type Operation, type Problem, type Region } from './scale-set.ts';
import { operationView, setView, summaryView, vmView } from './views.ts';

export interface Call extends SimulatedRequest {
  readonly subscription: string;
  /** Takes a token from one of Compute's buckets, or refuses. */
  charge(policy: Policy, resource: string): void;
}

const PAGE_SIZE = 50;
const OPERATIONS_KEPT = 5000;
const instanceIdsSchema = z.object({ instanceIds: z.array(z.string()).min(1) });

/** The Microsoft.Compute resource provider. */
export class Compute implements Region {
  readonly surroundings: Surroundings;
  readonly guid: () => string;
  readonly sets = new Map<string, ScaleSet>();
  readonly images = new Images();
  readonly autoscale: Autoscale;
  readonly #operations = new Map<string, Operation>();
  #addresses = 3;

  constructor(surroundings: Surroundings, guid: () => string) {
    this.surroundings = surroundings;
    this.guid = guid;
    this.autoscale = new Autoscale(surroundings, this.sets);
  }

  fault(kind: Fault['kind'], size?: string): Fault | undefined {
    const fits = ({ machineType }: Fault): boolean =>
      !machineType || !size || machineType.toLowerCase() === size.toLowerCase();
    return this.surroundings.faults().find((fault) => fault.cloud === 'azure' && fault.kind === kind && fits(fault));
  }

  address(): string {
    const count = ++this.#addresses;
    return `10.${(count >> 16) & 255}.${(count >> 8) & 255}.${count & 255}`;
  }

  latestImageVersion(): string {
    return this.images.latest;
  }

  doom(size: string): Problem | undefined {
    if (this.#room('stockout', size) < 1) {
      const message = 'Allocation failed. We do not have sufficient capacity for the requested VM size in this region.';
      return { code: 'AllocationFailed', message };
    }
    if (!this.fault('failCreate', size)) return undefined;
    return { code: 'InternalExecutionError', message: 'An internal execution error occurred. Please retry later.' };
  }

  beginOperation(): Operation {
    const operation: Operation = { name: this.guid(), status: 'InProgress', startedAt: this.surroundings.clock.now() };
    this.#operations.set(operation.name, operation);
    if (this.#operations.size > OPERATIONS_KEPT) this.#operations.delete(this.#operations.keys().next().value ?? '');
    return operation;
  }

  resized(set: ScaleSet): void {
    this.autoscale.watch(set);
  }

  operation(call: Call, name: string): SimulatedReply {
    const operation = this.#operations.get(name);
    if (!operation) throw new ArmError(404, 'NotFound', 'The entity was not found in this Azure location.');
    call.charge('GetOperation', name);
    if (call.url.searchParams.has('monitor')) return { status: operation.status === 'InProgress' ? 202 : 200 };
    return { status: 200, body: operationView(operation) };
  }

  scaleSet(call: Call, group: string, name: string, rest: string): SimulatedReply {
    const type = 'Microsoft.Compute/virtualMachineScaleSets';
    const id = `/subscriptions/${call.subscription}/resourceGroups/${group}/providers/${type}/${name}`;
    const key = id.toLowerCase();
    const set = this.sets.get(key);
    const action = `${call.method} ${rest.toLowerCase()}`.trim();
    if (!set && action === 'PUT') return this.#create(call, id, name);
    if (!set && action === 'DELETE') return { status: 204 };
    if (!set) throw notFound(type, name, group);
    if (set.state === 'Deleting' && call.method !== 'GET' && action !== 'DELETE') {
      throw new ArmError(409, 'OperationNotAllowed', `The operation is not allowed: '${name}' is marked for deletion.`);
    }
    switch (action) {
      case 'GET':
        call.charge('GetVMScaleSet', key);
        return { status: 200, headers: { etag: `"${set.etag}"` }, body: setView(set) };
      case 'GET /instanceview':
        call.charge('HighCostGetVMScaleSet', key);
        return { status: 200, body: summaryView(set) };
      case 'GET /virtualmachines':
        return this.#list(call, set);
      case 'PUT':
      case 'PATCH':
        call.charge('UpdateVMScaleSet', key);
        return this.#update(call, set);
      case 'POST /delete': {
        if (this.surroundings.quirk('azure.deletesSpendUpdates', false)) call.charge('UpdateVMScaleSet', key);
        const { instanceIds } = checked(instanceIdsSchema, readJson(call.body));
        return accepted(call, set, 202, set.deleteInstances(instanceIds));
      }
      case 'DELETE': {
        call.charge('DeleteVMScaleSet', key);
        const operation = set.destroy(() => this.sets.delete(key));
        return accepted(call, set, 202, operation);
      }
    }
    const instanceId = /^GET \/virtualmachines\/([^/]+)$/.exec(action)?.[1];
    if (instanceId && !/^\d+$/.test(instanceId)) {
      throw invalid('Virtual Machine Scale Set VM instanceId must be a number.');
    }
    const vm = set.vms.get(Number(instanceId));
    if (!vm) throw new ArmError(404, 'NotFound', 'The entity was not found in this Azure location.');
    call.charge('GetVMScaleSetVM', `${key}/${instanceId}`);
    return { status: 200, body: vmView(set, vm, vm.phase, this.#viewOptions(call)) };
  }

  #create(call: Call, id: string, name: string): SimulatedReply {
    call.charge('CreateVMScaleSet', id.toLowerCase());
    checkEtag(call, undefined);
    if (!/^[a-z0-9][\w.-]{0,63}$/i.test(name)) throw invalid(`The entity name '${name}' is invalid.`);
    const model = newModel(readJson(call.body));
    this.#admit(model, model.sku.capacity);
    const set = new ScaleSet(id, name, model, this);
    this.sets.set(id.toLowerCase(), set);
    return accepted(call, set, 201, set.apply(model, true));
  }

  #update(call: Call, set: ScaleSet): SimulatedReply {
    const { surroundings } = this;
    const put = call.method === 'PUT';
    if (put || surroundings.quirk('azure.patchChecksEtag', false)) checkEtag(call, `"${set.etag}"`);
    const body = checked(z.looseObject({ location: put ? z.string() : z.string().optional() }), readJson(call.body));
    const clearsTags = put && surroundings.quirk('azure.putWithoutTagsClearsThem', false);
    const model = changedModel(set.model, clearsTags ? merged({ tags: {} }, body) : body);
    this.#admit(model, model.sku.capacity - set.active.length);
    return accepted(call, set, 200, set.apply(model));
  }

  /** The refusals that come before anything is made. */
  #admit({ sku, location }: Model, count: number): void {
    if (count <= 0) return;
    const room = this.#room('quota', sku.name);
    if (count > room) {
      const cores = sizeNamed(sku.name)?.cores ?? 1;
      const usage = this.#used(this.fault('quota', sku.name)) * cores;
      throw new ArmError(
        409,
        this.surroundings.quirk('azure.quotaSaysNotAllowed', true) ? 'OperationNotAllowed' : 'QuotaExceeded',
        'Operation could not be completed as it results in exceeding approved Total Regional Cores quota. ' +
          `Additional details - Deployment Model: Resource Manager, Location: ${location}, ` +
          `Current Limit: ${usage + room * cores}, Current Usage: ${usage}, Additional Required: ${count * cores}, ` +
          `(Minimum) New Limit Required: ${usage + count * cores}.`,
      );
    }
    if (this.#room('stockout', sku.name) < 1 && this.surroundings.quirk('azure.stockoutRefusesAtOnce', false)) {
      const message = `The requested VM size ${sku.name} is currently not available in location '${location}'.`;
      throw new ArmError(409, 'SkuNotAvailable', message);
    }
  }

  #room(kind: 'quota' | 'stockout', size: string): number {
    const fault = this.fault(kind, size);
    return fault ? (fault.limit ?? 0) - this.#used(fault) : Infinity;
  }

  #used(fault: Fault | undefined): number {
    const size = fault?.machineType?.toLowerCase();
    return this.sets
      .values()
      .flatMap((set) => set.vms.values())
      .filter((vm) => !vm.problem && (!size || vm.model.sku.name.toLowerCase() === size))
      .toArray().length;
  }

  #viewOptions({ url }: Call): { expand: boolean; bare: boolean } {
    const expand = url.searchParams.get('$expand')?.toLowerCase() === 'instanceview';
    return { expand, bare: this.surroundings.quirk('azure.newVmLacksProfiles', true) };
  }

  #list(call: Call, set: ScaleSet): SimulatedReply {
    const after = Number(call.url.searchParams.get('$skiptoken') ?? -1);
    const members = set
      .membersAsOf(this.fault('staleRead') ? LIST_LAG_MS : 0)
      .filter(({ vm }) => vm.instanceId > after);
    const page = members.slice(0, PAGE_SIZE);
    const next = new URL(call.url);
    next.searchParams.set('$skiptoken', String(page.at(-1)?.vm.instanceId));
    if (this.fault('partialRead')) {
      if (after >= 0) throw new ArmError(500, 'InternalServerError', 'An error occurred while reading the next page.');
      page.splice(Math.floor(this.surroundings.random() * page.length), 1);
    }
    const options = this.#viewOptions(call);
    const value = page.map(({ vm, phase }) => vmView(set, vm, phase, options));
    return { status: 200, body: { value, nextLink: members.length > PAGE_SIZE ? next.href : undefined } };
  }
}

function checkEtag({ headers }: Call, etag: string | undefined): void {
  const wanted = headers['if-match'];
  if (wanted !== undefined && wanted !== etag) {
    const message = `Etag provided in if-match header ${wanted} does not match etag ${etag ?? '""'} of resource.`;
    throw new ArmError(412, 'PreconditionFailed', message);
  }
  if (headers['if-none-match'] === '*' && etag !== undefined) {
    throw new ArmError(412, 'PreconditionFailed', 'The resource exists, and the if-none-match header forbids that.');
  }
}

function accepted({ url, subscription }: Call, set: ScaleSet, status: number, operation: Operation): SimulatedReply {
  const base = `${url.origin}/subscriptions/${subscription}/providers/Microsoft.Compute/locations/${set.model.location}`;
  const link = `${base}/operations/${operation.name}?p=${set.uniqueId}&api-version=${url.searchParams.get('api-version')}`;
  const headers = { 'azure-asyncoperation': link };
  if (status === 202) return { status, headers: { ...headers, location: `${link}&monitor=true` } };
  return { status, headers: { ...headers, etag: `"${set.etag}"` }, body: setView(set) };
}
