import { createSimulatedAzure } from '../../../src/sandbox/simulated/azure/index.ts';
import { driverContract } from '../contract.ts';
import { create, SPEC } from './world.ts';

driverContract({
  simulate: createSimulatedAzure,
  create,
  spec: SPEC,
  otherMachineType: 'Standard_D4as_v5',
  wrongCredentials: (right) => ({ ...right, clientSecret: 'not~the~secret' }),
});
