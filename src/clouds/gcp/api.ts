import { z } from 'zod';
import { CloudError } from '../../model/errors.ts';
import type { Priority } from '../budget.ts';
import { unlessMissing } from './errors.ts';
import type { Place } from './marks.ts';
import * as resources from './resources.ts';
import { type CallOptions, callSdk, type Clients, type Exchange, type SdkCall } from './sdk.ts';

export type Scope = 'zone' | 'global';
/** A write that is ready to be sent. `secret` is what the cloud must not be quoted as echoing. */
export interface Request {
  readonly scope: Scope;
  readonly call: SdkCall;
  readonly secret?: string;
}

const nextPageSchema = z.object({ nextPageToken: z.string().optional() });
const acceptedSchema = z.object({ latestResponse: resources.operationSchema });

function checked<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new CloudError(
    'transient',
    `GCP's reply has an unexpected ${result.error.issues[0]?.path.join('.') || 'shape'}.`,
  );
}

/** The Compute calls about one group, with checked replies. Keep scripts/trim-gcp-protos.ts in step with them. */
export class ComputeApi {
  /** Of reads. */
  priority: Priority = 'read';
  readonly #exchange: (priority: Priority, secret?: string) => Exchange;
  readonly #project: string;
  readonly #zonal: { project: string; zone: string };
  readonly #group: { project: string; zone: string; instanceGroupManager: string };

  constructor({ project, zone, group }: Place, exchange: (priority: Priority, secret?: string) => Exchange) {
    this.#exchange = exchange;
    this.#project = project;
    this.#zonal = { project, zone };
    this.#group = { project, zone, instanceGroupManager: group };
  }

  group(): Promise<resources.Group | undefined> {
    return unlessMissing(this.#get(resources.groupSchema, ({ groups }, options) => groups.get(this.#group, options)));
  }

  async hasRegionalGroup(): Promise<boolean> {
    const { zone, ...rest } = this.#group;
    const request = { ...rest, region: zone.replace(/-[^-]+$/, '') };
    return !!(await unlessMissing(
      this.#get(z.object({}), ({ regionalGroups }, options) => regionalGroups.get(request, options)),
    ));
  }

  members(): Promise<resources.Member[]> {
    return this.#list(resources.memberSchema, ({ groups }, options, pageToken) =>
      groups.listManagedInstances({ ...this.#group, pageToken }, options),
    );
  }

  /** The name of the VM with this numeric id, if there is one. */
  async instanceName(id: string): Promise<string | undefined> {
    const call: SdkCall = ({ instances }, options) => instances.get({ ...this.#zonal, instance: id }, options);
    return (await unlessMissing(this.#get(z.object({ name: z.string() }), call)))?.name;
  }

  template(path: string): Promise<resources.Template> {
    const request = { project: path.split('/')[1], instanceTemplate: resources.nameOf(path) };
    return this.#get(resources.templateSchema, ({ templates }, options) => templates.get(request, options));
  }

  templates(prefix: string): Promise<resources.TemplateEntry[]> {
    const request = { project: this.#project, filter: `name eq "${prefix}.*"` };
    return this.#list(resources.templateEntrySchema, ({ templates }, options, pageToken) =>
      templates.list({ ...request, pageToken }, options),
    );
  }

  machineType(machineType: string): Promise<resources.Architectural> {
    return this.#get(resources.architecturalSchema, ({ machineTypes }, options) =>
      machineTypes.get({ ...this.#zonal, machineType }, options),
    );
  }

  image(path: string): Promise<resources.Architectural> {
    const [project, name] = [path.split('/')[1], resources.nameOf(path)];
    return this.#get(resources.architecturalSchema, ({ images }, options) =>
      path.includes('/images/family/')
        ? images.getFromFamily({ project, family: name }, options)
        : images.get({ project, image: name }, options),
    );
  }

  operation(scope: Scope, operation: string): Promise<resources.Operation | undefined> {
    const call: SdkCall = ({ zoneOperations, globalOperations }, options) =>
      scope === 'zone'
        ? zoneOperations.get({ ...this.#zonal, operation }, options)
        : globalOperations.get({ project: this.#project, operation }, options);
    return unlessMissing(this.#get(resources.operationSchema, call));
  }

  /** `target` is a regular expression for the end of the target's link. */
  runningOperations(scope: Scope, target: string): Promise<resources.Operation[]> {
    const filter = `(status ne "DONE") (targetLink eq ".*/${target}")`;
    return this.#list(resources.operationSchema, ({ zoneOperations, globalOperations }, options, pageToken) =>
      scope === 'zone'
        ? zoneOperations.list({ ...this.#zonal, filter, pageToken }, options)
        : globalOperations.list({ project: this.#project, filter, pageToken }, options),
    );
  }

  async send({ call, secret }: Request): Promise<resources.Operation> {
    const [accepted] = await callSdk(this.#exchange('write', secret), call);
    return checked(acceptedSchema, accepted).latestResponse;
  }

  insertTemplate(instanceTemplateResource: object, secret: string): Request {
    const request = { project: this.#project, instanceTemplateResource };
    return { scope: 'global', secret, call: ({ templates }, options) => templates.insert(request, options) };
  }

  deleteTemplate(instanceTemplate: string): Request {
    return {
      scope: 'global',
      call: ({ templates }, options) => templates.delete({ project: this.#project, instanceTemplate }, options),
    };
  }

  insertGroup(instanceGroupManagerResource: object): Request {
    return {
      scope: 'zone',
      call: ({ groups }, options) => groups.insert({ ...this.#zonal, instanceGroupManagerResource }, options),
    };
  }

  patchGroup(instanceGroupManagerResource: object): Request {
    return {
      scope: 'zone',
      call: ({ groups }, options) => groups.patch({ ...this.#group, instanceGroupManagerResource }, options),
    };
  }

  deleteGroup(): Request {
    return { scope: 'zone', call: ({ groups }, options) => groups.delete(this.#group, options) };
  }

  resize(size: number): Request {
    return { scope: 'zone', call: ({ groups }, options) => groups.resize({ ...this.#group, size }, options) };
  }

  createInstances(names: readonly string[]): Request {
    const request = {
      ...this.#group,
      instanceGroupManagersCreateInstancesRequestResource: { instances: names.map((name) => ({ name })) },
    };
    return { scope: 'zone', call: ({ groups }, options) => groups.createInstances(request, options) };
  }

  deleteInstances(names: readonly string[]): Request {
    const instances = names.map((name) => `zones/${this.#zonal.zone}/instances/${name}`);
    const request = {
      ...this.#group,
      instanceGroupManagersDeleteInstancesRequestResource: { instances, skipInstancesOnValidationError: true },
    };
    return { scope: 'zone', call: ({ groups }, options) => groups.deleteInstances(request, options) };
  }

  async #get<Schema extends z.ZodType>(schema: Schema, call: SdkCall): Promise<z.output<Schema>> {
    const [resource] = await callSdk(this.#exchange(this.priority), call);
    return checked(schema, resource);
  }

  async #list<Schema extends z.ZodType>(
    schema: Schema,
    call: (clients: Clients, options: CallOptions, pageToken: string | undefined) => ReturnType<SdkCall>,
  ): Promise<z.output<Schema>[]> {
    const all: z.output<Schema>[] = [];
    let pageToken: string | undefined;
    do {
      const [items, , page] = await callSdk(this.#exchange(this.priority), (clients, options) =>
        call(clients, options, pageToken),
      );
      for (const item of Array.isArray(items) ? items : []) all.push(checked(schema, item));
      pageToken = checked(nextPageSchema, page).nextPageToken;
    } while (pageToken);
    return all;
  }
}
