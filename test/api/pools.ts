const GROUP = '/subscriptions/0a0a0a0a-0000-0000-0000-000000000000/resourceGroups/demo/providers';
export const azureID = (rest) => `${GROUP}/${rest}`;
export const FLATCAR = { publisher: 'kinvolk', offer: 'flatcar-container-linux-free', sku: 'stable-gen2', plan: true };

const bootstrap = { secretRef: { name: 'bootstrap' } };

const MINIMAL = {
  azure: {
    machineType: 'Standard_D2as_v5',
    bootstrap,
    azure: {
      subscriptionID: '0a0a0a0a-0000-0000-0000-000000000000',
      resourceGroup: 'demo',
      location: 'uksouth',
      image: { id: azureID('Microsoft.Compute/galleries/talos/images/x64') },
      network: { subnetID: azureID('Microsoft.Network/virtualNetworks/main/subnets/private') },
      admin: { username: 'talos', sshPublicKey: 'ssh-rsa AAAAB3Nza example\n' },
    },
  },
  gcp: {
    machineType: 'e2-standard-2',
    bootstrap,
    gcp: {
      project: 'demo-project',
      zone: 'europe-north1-a',
      image: 'projects/demo-project/global/images/family/talos',
      network: { subnetwork: 'projects/demo-project/regions/europe-north1/subnetworks/zone-a' },
    },
  },
  hetzner: {
    machineType: 'cax21',
    bootstrap,
    credentialsRef: { name: 'hetzner' },
    hetzner: { location: 'fsn1', image: { selector: 'type=infra' } },
  },
};

/** Sets fields by their dotted path under spec, or under the root for metadata. Undefined removes one. */
export function edited(manifest, edits) {
  const copy = structuredClone(manifest);
  for (const [path, value] of Object.entries(edits)) {
    const steps = (path.startsWith('metadata.') ? path : `spec.${path}`).split('.');
    const last = steps.pop();
    steps.reduce((parent, step) => (parent[step] ??= {}), copy)[last] = structuredClone(value);
  }
  return JSON.parse(JSON.stringify(copy));
}

export function pool(cloud, edits = {}) {
  const manifest = { apiVersion: 'workerpool.dev/v1alpha1', kind: 'WorkerPool', metadata: { name: 'worker' } };
  return edited({ ...manifest, spec: MINIMAL[cloud] }, edits);
}

/** Between them these set every field. */
export const FULL = {
  azure: pool('azure', {
    spot: true,
    tags: { 'Cost Centre': 'R&D / 7' },
    clusterAutoscaler: { min: 0, max: 3, clusterName: 'demo' },
    'azure.scaleSet': 'Worker_1',
    'azure.computerNamePrefix': 'worker-',
    'azure.zones': ['1'],
    'azure.proximityPlacementGroupID': azureID('Microsoft.Compute/proximityPlacementGroups/near'),
    'azure.faultDomains': 5,
    'azure.singlePlacementGroup': true,
    'azure.arm64Image': { ...FLATCAR, version: 'latest' },
    'azure.osDisk': { sizeGB: 64, type: 'Standard_LRS', caching: 'ReadOnly', ephemeral: 'ResourceDisk' },
    'azure.network.securityGroupID': azureID('Microsoft.Network/networkSecurityGroups/common'),
    'azure.network.accelerated': true,
    'azure.network.ipv6': 'Public',
    'azure.network.backendPoolIDs': { ipv4: [azureID('lb/v4')], ipv6: [azureID('lb/v6')] },
    'azure.vmAgent': false,
    'azure.bootDiagnostics': false,
    'azure.terminationNotice': true,
    'azure.maxPrice': '0.05',
    'azure.identityIDs': [azureID('Microsoft.ManagedIdentity/userAssignedIdentities/worker')],
  }),
  gcp: pool('gcp', {
    tags: { env: 'dev' },
    'gcp.group': 'workers',
    'gcp.baseInstanceName': 'worker',
    'gcp.arm64Image': 'https://www.googleapis.com/compute/v1/projects/demo-project/global/images/talos-arm',
    'gcp.disk': { sizeGB: 64, type: 'pd-balanced' },
    'gcp.network.ipv6': true,
    'gcp.network.canIPForward': true,
    'gcp.network.externalIP': true,
    'gcp.network.tags': ['worker'],
    'gcp.healthCheck': { url: 'projects/demo-project/regions/europe-north1/healthChecks/talos', initialDelay: '1h' },
    'gcp.shielded': { secureBoot: true, vtpm: true, integrityMonitoring: false },
    'gcp.metadata': { 'kube-env': 'A: b' },
    'gcp.serviceAccount': { email: 'default', scopes: ['https://www.googleapis.com/auth/cloud-platform'] },
  }),
  hetzner: pool('hetzner', {
    replicas: 3,
    maxReplicas: 20,
    tags: { 'example.com/team': '' },
    bootstrap: { secretRef: { name: 'bootstrap', key: 'worker.yaml' }, substitute: true },
    node: {
      labels: { 'node-role.kubernetes.io/worker': '' },
      taints: [{ key: 'role', value: 'batch', effect: 'NoSchedule' }],
      kubeconfigRef: { name: 'prod', key: 'value' },
      track: true,
    },
    rollout: { strategy: 'Rolling', maxSurge: '25%', maxUnavailable: 0 },
    drain: { timeout: '1h30m', onTimeout: 'Force' },
    repair: { enabled: true, unhealthyAfter: '1.5m', joinTimeout: '500ms', maxUnhealthy: 2 },
    fallback: { pool: 'other', after: '0s', returnAfter: '5m' },
    mode: 'Observe',
    adopt: true,
    deletionPolicy: 'Orphan',
    'hetzner.namePrefix': 'worker',
    'hetzner.image': { id: 123_456_789_012 },
    'hetzner.sshKeys': ['me@my laptop', 7],
    'hetzner.firewalls': [7],
    'hetzner.placementGroup': 'spread',
    'hetzner.network': { name: 'main', addresses: ['172.16.0.9-172.16.1.1', '172.16.0.1'] },
    'hetzner.publicIPv4': false,
    'hetzner.publicIPv6': false,
    'hetzner.serverIDs': [1, '2'],
  }),
};
