import { z } from 'zod';
import { invalid, LINK, NAME, parseBody, pathOf } from './protocol.ts';

const labels = z.record(z.string().regex(/^[a-z][a-z0-9_-]{0,62}$/), z.string().regex(/^[a-z0-9_-]{0,63}$/));
const bareName = z.string().regex(/^[a-z][a-z0-9-]*$/, 'Must be a name, not a URL.');

const disk = z.looseObject({
  boot: z.boolean().default(false),
  autoDelete: z.boolean().default(false),
  mode: z.string().default('READ_WRITE'),
  type: z.string().default('PERSISTENT'),
  initializeParams: z
    .looseObject({
      sourceImage: z.string().optional(),
      diskType: bareName.optional(),
      diskSizeGb: z.coerce
        .string()
        .refine((size) => Number(size) >= 10, 'Disk size cannot be smaller than 10 GB.')
        .optional(),
      labels: labels.optional(),
    })
    .optional(),
});

const schema = z.object({
  name: z.string().regex(NAME),
  description: z.string().max(2048).default(''),
  properties: z.looseObject({
    machineType: bareName,
    labels: labels.refine((all) => Object.keys(all).length <= 64, 'At most 64 labels are allowed.').optional(),
    tags: z.looseObject({ items: z.array(z.string().regex(NAME)).max(64).optional() }).optional(),
    disks: z.array(disk).min(1),
    networkInterfaces: z
      .array(z.looseObject({ network: z.string().optional(), subnetwork: z.string().optional() }))
      .min(1),
    metadata: z
      .looseObject({
        items: z.array(z.object({ key: z.string().regex(/^[\w-]{1,128}$/), value: z.string().default('') })).optional(),
      })
      .prefault({}),
    scheduling: z
      .looseObject({
        automaticRestart: z.boolean().optional(),
        onHostMaintenance: z.enum(['MIGRATE', 'TERMINATE']).optional(),
        preemptible: z.boolean().optional(),
        provisioningModel: z.enum(['STANDARD', 'SPOT']).optional(),
        instanceTerminationAction: z.enum(['STOP', 'DELETE']).optional(),
      })
      .prefault({}),
  }),
});

export interface Template {
  readonly path: string;
  readonly id: string;
  readonly resource: Readonly<Record<string, unknown>>;
  readonly machineType: string;
  readonly spot: boolean;
  readonly deletesOnPreemption: boolean;
  readonly subnetwork: string;
  readonly image: string;
  readonly metadata: readonly { key: string; value: string }[];
  /** Base64. */
  readonly userData: string;
  ready: boolean;
}

function checkMetadata(items: Template['metadata']): void {
  const field = 'resource.properties.metadata';
  const sizes = items.map(({ value }) => Buffer.byteLength(value));
  if (sizes.some((size) => size > 262_144)) throw invalid(field, '', 'A value is too large: maximum size 262144.');
  if (sizes.reduce((a, b) => a + b, 0) > 524_288) throw invalid(field, '', 'Total size exceeds 524288.');
  if (new Set(items.map(({ key }) => key)).size < items.length)
    throw invalid(field, '', 'Metadata has duplicate keys.');
}

/** Checks an insert's body and fills in what the cloud adds. */
export function newTemplate(project: string, body: string, id: string, now: number): Template {
  const { name, description, properties } = parseBody(schema, body);
  const { scheduling, metadata, disks } = properties;
  const spot = scheduling.provisioningModel === 'SPOT' || scheduling.preemptible === true;
  if (
    spot &&
    (scheduling.preemptible === false || scheduling.automaticRestart || scheduling.onHostMaintenance === 'MIGRATE')
  ) {
    throw invalid('resource.properties.scheduling', '', 'Spot VMs are preemptible and neither restart nor migrate.');
  }
  const items = metadata.items ?? [];
  checkMetadata(items);
  const valueOf = (key: string): string => items.find((item) => item.key === key)?.value ?? '';
  const path = `projects/${project}/global/instanceTemplates/${name}`;
  const networkInterfaces = properties.networkInterfaces.map((nic, index) => ({
    kind: 'compute#networkInterface',
    name: `nic${index}`,
    ...nic,
    network: LINK + pathOf(nic.network ?? `projects/${project}/global/networks/main`),
    subnetwork: nic.subnetwork && LINK + pathOf(nic.subnetwork),
  }));
  return {
    path,
    id,
    ready: false,
    spot,
    machineType: properties.machineType,
    deletesOnPreemption: scheduling.instanceTerminationAction === 'DELETE',
    subnetwork: pathOf(networkInterfaces[0]?.subnetwork ?? ''),
    image: pathOf(disks.find(({ boot }) => boot)?.initializeParams?.sourceImage ?? ''),
    metadata: items,
    userData:
      valueOf('user-data-encoding') === 'base64'
        ? valueOf('user-data')
        : Buffer.from(valueOf('user-data')).toString('base64'),
    resource: {
      kind: 'compute#instanceTemplate',
      id,
      creationTimestamp: new Date(now).toISOString(),
      name,
      description,
      selfLink: LINK + path,
      properties: {
        ...properties,
        networkInterfaces,
        disks: disks.map((one, index) => ({
          kind: 'compute#attachedDisk',
          deviceName: `persistent-disk-${index}`,
          ...one,
          index,
        })),
        metadata: { ...metadata, kind: 'compute#metadata', fingerprint: btoa(id.slice(-8)) },
        scheduling: {
          automaticRestart: !spot,
          onHostMaintenance: spot ? 'TERMINATE' : 'MIGRATE',
          preemptible: spot,
          provisioningModel: 'STANDARD',
          ...scheduling,
        },
      },
    },
  };
}
