import { z } from 'zod';

export const gcpSchema = z.object({
  project: z.string(),
  zone: z.string(),
  group: z.string().optional(),
  baseInstanceName: z.string().optional(),
  image: z.string(),
  arm64Image: z.string().optional(),
  disk: z.object({ sizeGB: z.int().optional(), type: z.string().optional() }).prefault({}),
  network: z.object({
    subnetwork: z.string(),
    ipv6: z.boolean().default(false),
    canIPForward: z.boolean().default(false),
    externalIP: z.boolean().default(false),
    tags: z.array(z.string()).optional(),
  }),
  healthCheck: z.object({ url: z.string(), initialDelay: z.string().default('5m') }).optional(),
  shielded: z
    .object({
      secureBoot: z.boolean().default(false),
      vtpm: z.boolean().default(true),
      integrityMonitoring: z.boolean().default(true),
    })
    .optional(),
  metadata: z.record(z.string(), z.string()).optional(),
  serviceAccount: z.object({ email: z.string(), scopes: z.array(z.string()).optional() }).optional(),
});

export type GcpSpec = z.output<typeof gcpSchema>;
