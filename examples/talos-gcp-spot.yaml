# Talos workers on GCP spot VMs. The group itself recreates a preempted VM, under the same name.
# talos-gcp.yaml explains the fields that the two pools share.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: talos-gcp-spot
spec:
  # To let cluster-autoscaler set the count, replace this with `clusterAutoscaler: {min: 0, max: 3}`.
  replicas: 2
  machineType: n2d-standard-2
  spot: true
  tags:
    label: malta-worker
  credentialsRef:
    name: gcp
  bootstrap:
    secretRef:
      name: bootstrap
  node:
    labels:
      project.io/node-pool: worker
  gcp:
    project: demo-project
    zone: europe-north1-a
    # Groups may share a base name.
    baseInstanceName: worker-europe-north1-a
    image: projects/demo-project/global/images/family/talos-amd64
    disk:
      sizeGB: 50
      type: pd-balanced
    network:
      subnetwork: projects/demo-project/regions/europe-north1/subnetworks/zone-a
      ipv6: true
      canIPForward: true
      tags: [develop, malta-common, malta-worker]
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
      # Read only by cluster-autoscaler. Under clusterAutoscaler, the pool's labels, taints and architecture are added.
      kube-env: 'AUTOSCALER_ENV_VARS: os=linux;kube_reserved=cpu=50m,memory=128Mi,ephemeral-storage=1Gi'
