# gcloud iam roles create workerpool --project PROJECT --file deploy/roles/gcp.yaml
title: WorkerPool operator
description: Keeps zonal managed instance groups and their templates
stage: GA
includedPermissions:
  # The calls that the operator makes.
  - compute.globalOperations.get
  - compute.globalOperations.list
  - compute.images.get
  - compute.images.getFromFamily
  - compute.instanceGroupManagers.create
  - compute.instanceGroupManagers.delete
  - compute.instanceGroupManagers.get
  - compute.instanceGroupManagers.list
  - compute.instanceGroupManagers.update
  - compute.instanceTemplates.create
  - compute.instanceTemplates.delete
  - compute.instanceTemplates.get
  - compute.instanceTemplates.list
  - compute.instances.get
  - compute.machineTypes.get
  - compute.zoneOperations.get
  - compute.zoneOperations.list
  # GCP checks that whoever gives a group a template could have made its VMs.
  - compute.disks.create
  - compute.disks.setLabels
  - compute.images.useReadOnly
  - compute.instanceGroups.create
  - compute.instanceGroups.delete
  - compute.instanceTemplates.useReadOnly
  - compute.instances.create
  - compute.instances.setLabels
  - compute.instances.setMetadata
  - compute.instances.setTags
  - compute.subnetworks.use
  # Only for gcp.healthCheck.
  - compute.healthChecks.use
  - compute.regionHealthChecks.use
  # Only for gcp.network.externalIP.
  - compute.subnetworks.useExternalIp
  # Only for gcp.serviceAccount, with roles/iam.serviceAccountUser on that account.
  - compute.instances.setServiceAccount
