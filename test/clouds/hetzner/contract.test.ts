import { describe } from 'vitest';
import { createSimulatedHetzner } from '../../../src/sandbox/simulated/hetzner/index.ts';
import { driverContract } from '../contract.ts';
import { create, FIXED, specOf } from './world.ts';

describe.each([
  ['automatic', { network: { name: 'main' } }],
  ['fixed', FIXED],
])('Hetzner with %s addresses', (_, hetzner) => {
  driverContract({
    simulate: createSimulatedHetzner,
    create,
    spec: specOf(hetzner, { tags: { environment: 'dev' } }),
    otherMachineType: 'cpx32',
    wrongCredentials: () => ({ token: 'w'.repeat(64) }),
    adoption: (serverIDs) => ({ hetzner: specOf({ ...hetzner, serverIDs }).hetzner }),
  });
});
