import { z } from 'zod';

const image = z.object({
  id: z.string().optional(),
  publisher: z.string().optional(),
  offer: z.string().optional(),
  sku: z.string().optional(),
  version: z.string().optional(),
  plan: z.boolean().optional(),
});

export const azureSchema = z.object({
  subscriptionID: z.string(),
  resourceGroup: z.string(),
  location: z.string(),
  scaleSet: z.string().optional(),
  computerNamePrefix: z.string().optional(),
  zones: z.array(z.string()).optional(),
  proximityPlacementGroupID: z.string().optional(),
  faultDomains: z.int().optional(),
  singlePlacementGroup: z.boolean().default(false),
  image,
  arm64Image: image.optional(),
  osDisk: z
    .object({
      sizeGB: z.int().optional(),
      type: z.string().optional(),
      caching: z.enum(['None', 'ReadOnly', 'ReadWrite']).optional(),
      ephemeral: z.enum(['ResourceDisk', 'CacheDisk', 'NvmeDisk']).optional(),
    })
    .prefault({}),
  network: z.object({
    subnetID: z.string(),
    securityGroupID: z.string().optional(),
    accelerated: z.boolean().default(false),
    ipv6: z.enum(['None', 'Private', 'Public']).default('None'),
    backendPoolIDs: z.object({ ipv4: z.array(z.string()).optional(), ipv6: z.array(z.string()).optional() }).optional(),
  }),
  admin: z.object({ username: z.string(), sshPublicKey: z.string() }),
  vmAgent: z.boolean().default(true),
  bootDiagnostics: z.boolean().default(true),
  terminationNotice: z.boolean().default(false),
  maxPrice: z.string().default('-1'),
  identityIDs: z.array(z.string()).optional(),
});

export type AzureSpec = z.output<typeof azureSchema>;
export type AzureImage = z.output<typeof image>;
