import { z } from 'zod';
import { azureSchema } from './azure.ts';
import { gcpSchema } from './gcp.ts';
import { hetznerSchema } from './hetzner.ts';

const countOrPercent = z.union([z.int(), z.string()]);
const secretKeyRef = z.object({ name: z.string(), key: z.string().default('value') });
const taint = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});

export const specSchema = z.object({
  replicas: z.int().optional(),
  machineType: z.string(),
  spot: z.boolean().default(false),
  tags: z.record(z.string(), z.string()).optional(),
  credentialsRef: z.object({ name: z.string() }).optional(),
  bootstrap: z.object({ secretRef: secretKeyRef, substitute: z.boolean().default(false) }),
  node: z
    .object({
      labels: z.record(z.string(), z.string()).optional(),
      taints: z.array(taint).optional(),
      kubeconfigRef: secretKeyRef.optional(),
      track: z.boolean().default(true),
    })
    .prefault({}),
  rollout: z
    .object({
      strategy: z.enum(['Rolling', 'OnDelete']).optional(),
      maxSurge: countOrPercent.optional(),
      maxUnavailable: countOrPercent.optional(),
    })
    .optional(),
  drain: z
    .object({ timeout: z.string().default('30m'), onTimeout: z.enum(['Wait', 'Force']).default('Wait') })
    .prefault({}),
  repair: z
    .object({
      enabled: z.boolean().default(true),
      unhealthyAfter: z.string().default('5m'),
      joinTimeout: z.string().default('15m'),
      maxUnhealthy: countOrPercent.default('34%'),
    })
    .prefault({}),
  fallback: z
    .object({ pool: z.string(), after: z.string().default('1m'), returnAfter: z.string().default('5m') })
    .optional(),
  maxReplicas: z.int().default(1000),
  clusterAutoscaler: z.object({ min: z.int(), max: z.int(), clusterName: z.string().optional() }).optional(),
  mode: z.enum(['Manage', 'Observe']).default('Manage'),
  adopt: z.boolean().default(false),
  deletionPolicy: z.enum(['Delete', 'Orphan']).optional(),
  azure: azureSchema.optional(),
  gcp: gcpSchema.optional(),
  hetzner: hetznerSchema.optional(),
});

export type PoolSpec = z.output<typeof specSchema>;
export type Taint = z.output<typeof taint>;
export type CloudName = 'azure' | 'gcp' | 'hetzner';

export function cloudOf(spec: PoolSpec): CloudName {
  if (spec.azure) return 'azure';
  return spec.gcp ? 'gcp' : 'hetzner';
}
