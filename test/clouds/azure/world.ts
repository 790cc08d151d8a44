import { createAzure } from '../../../src/clouds/azure/index.ts';
import type { CloudContext } from '../../../src/clouds/driver.ts';

export const SUBSCRIPTION = '00000000-0000-0000-0000-000000000000';
export const PROVIDERS = `/subscriptions/${SUBSCRIPTION}/resourceGroups/demo/providers`;
export const SETTINGS = { endpoint: 'https://azure.invalid', authorityHost: 'https://azure.invalid' };

export const SPEC = {
  machineType: 'Standard_D2as_v5',
  bootstrap: { secretRef: { name: 'bootstrap' } },
  azure: {
    subscriptionID: SUBSCRIPTION,
    resourceGroup: 'demo',
    location: 'uksouth',
    scaleSet: 'workers',
    image: { id: `${PROVIDERS}/Microsoft.Compute/galleries/talos/images/talos-x64` },
    network: { subnetID: `${PROVIDERS}/Microsoft.Network/virtualNetworks/main/subnets/private` },
    admin: { username: 'talos', sshPublicKey: 'ssh-rsa AAAAB3NzaC1yc2E example' },
  },
};

export const create = (context: CloudContext) => createAzure(context, SETTINGS);
