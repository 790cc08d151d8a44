# Four workers on the cheapest capacity that can be had: Azure spot, then GCP spot, then Hetzner.
# What a pool cannot get, it borrows from its fallback, and it gives the machines back once it has its own again.
# All three pools must join the same cluster, so a real chain has one bootstrap Secret for each cloud.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: chain-azure
spec:
  replicas: 4
  machineType: Standard_D2as_v5
  spot: true
  fallback:
    pool: chain-gcp
    after: 1m # For a cloud that is silent. A refusal for capacity or quota borrows at once.
    returnAfter: 5m # How long a replacement must be Ready before a borrowed machine is drained.
  credentialsRef: {name: azure}
  bootstrap:
    secretRef: {name: bootstrap}
  node:
    labels: {example.com/workload: batch} # The same in all three pools, so that pods can follow.
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: demo
    location: uksouth
    image:
      id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Compute/galleries/demo/images/talos-x64
    network:
      subnetID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/main/subnets/private
    admin:
      username: talos
      sshPublicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIByaqZ0IGolJAr2FKQA1x2b9mdhYcm248I7HnRyq6il3
    vmAgent: false
---
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: chain-gcp
spec:
  replicas: 0 # It only lends.
  machineType: t2d-standard-2
  spot: true
  fallback: {pool: chain-hetzner} # What GCP cannot give, this pool borrows in turn.
  credentialsRef: {name: gcp}
  bootstrap:
    secretRef: {name: bootstrap}
  node:
    labels: {example.com/workload: batch}
  gcp:
    project: demo-project
    zone: europe-north1-a
    image: projects/demo-project/global/images/family/talos-amd64
    network:
      subnetwork: projects/demo-project/regions/europe-north1/subnetworks/zone-a
---
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: chain-hetzner
spec:
  replicas: 0
  maxReplicas: 4 # Bounds the bill.
  machineType: cpx32
  credentialsRef: {name: hetzner}
  bootstrap:
    secretRef: {name: bootstrap}
  node:
    labels: {example.com/workload: batch}
  hetzner:
    location: fsn1
    image: {selector: type=infra}
    sshKeys: [infra]
    firewalls: [worker]
