# Talos workers in one GCP zone: one managed instance group and its instance template.
# The network, the image and the health check exist already. See docs/gcp.md.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: talos-gcp
spec:
  replicas: 2
  machineType: e2-standard-2
  # GCP labels for the VMs and their disks.
  tags:
    label: malta-worker
  # Holds credentials.json. Leave it out to use the controller's own identity.
  credentialsRef:
    name: gcp
  # The worker.yaml from `talosctl gen config`.
  bootstrap:
    secretRef:
      name: bootstrap
  node:
    labels:
      project.io/node-pool: worker
  gcp:
    project: demo-project
    zone: europe-north1-a
    baseInstanceName: worker-europe-north1-a
    # The family's newest image is pinned, so publishing another replaces nothing.
    image: projects/demo-project/global/images/family/talos-amd64
    disk:
      sizeGB: 64
      type: pd-balanced
    network:
      subnetwork: projects/demo-project/regions/europe-north1/subnetworks/zone-a
      ipv6: true
      # Pods' traffic is routed through the VM.
      canIPForward: true
      # Firewall rules select VMs by these.
      tags: [develop, malta-common, malta-worker]
    # The group recreates a VM that fails this check, without draining it.
    healthCheck:
      url: projects/demo-project/regions/europe-north1/healthChecks/malta-instance
      initialDelay: 5m
    shielded:
      secureBoot: false
      vtpm: true
      integrityMonitoring: true
    metadata:
      cluster-name: malta
      cluster-location: europe-north1
      kube-labels: cloud.google.com/gke-boot-disk=pd-balanced,project.io/node-pool=worker
