# Talos workers in one Hetzner location, with fixed private addresses.
# For a second location, add a pool with its own name and address range.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: worker-fsn1 # servers are named worker-fsn1-1, worker-fsn1-2, ...
spec:
  replicas: 2
  machineType: cax21 # an Arm type, so the selector below finds the Arm snapshot
  credentialsRef: {name: hetzner} # key: token
  bootstrap:
    secretRef: {name: bootstrap} # the worker.yaml of `talosctl gen config`, 32 KiB at most
    substitute: true # fills in ((wp.machine.name)) and ((wp.machine.ip)) for each server
  tags: # labels on the servers
    label: worker
  node:
    labels:
      project.io/node-pool: worker
  hetzner:
    location: fsn1
    image: {selector: type=infra} # the newest match is pinned until the pool is restarted
    sshKeys: [infra] # Talos ignores it, but without one Hetzner sets a root password
    firewalls: [worker]
    network:
      name: main
      # A new server takes the lowest free address. Keep one spare, for the surge of a rollout.
      addresses: [172.16.0.80-172.16.0.89]
