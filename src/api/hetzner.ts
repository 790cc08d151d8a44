import { z } from 'zod';

const nameOrID = z.union([z.int(), z.string()]);

export const hetznerSchema = z.object({
  location: z.string(),
  namePrefix: z.string().optional(),
  image: z.object({ selector: z.string().optional(), name: z.string().optional(), id: nameOrID.optional() }),
  sshKeys: z.array(nameOrID).optional(),
  firewalls: z.array(nameOrID).optional(),
  placementGroup: nameOrID.optional(),
  network: z.object({ name: nameOrID, addresses: z.array(z.string()).optional() }).optional(),
  publicIPv4: z.boolean().default(true),
  publicIPv6: z.boolean().default(true),
  serverIDs: z.array(nameOrID).optional(),
});

export type HetznerSpec = z.output<typeof hetznerSchema>;
