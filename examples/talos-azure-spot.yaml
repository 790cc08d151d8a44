# Talos spot workers in two zones, dual stack, from a gallery image.
# It applies to the sandbox as it is. For a real subscription, put in your own ids and SSH key.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: talos-azure-spot
spec:
  replicas: 2
  machineType: Standard_D4ads_v5
  spot: true # an evicted VM is replaced at once, with no autoscale setting
  credentialsRef:
    name: azure # tenantID, clientID and clientSecret; omit to use the controller's workload identity
  bootstrap:
    secretRef:
      name: bootstrap # worker.yaml from talosctl gen config
  tags:
    environment: Develop
    type: worker
  node:
    labels:
      project.io/node-pool: worker
  # To let cluster-autoscaler own the count, put this in place of replicas:
  # clusterAutoscaler: { min: 0, max: 3, clusterName: demo-uksouth }
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: demo
    location: uksouth
    zones: ['1', '3']
    faultDomains: 1
    image: # no version: the newest is pinned in status.image
      id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Compute/galleries/talos/images/talos-x64
    arm64Image: # used when machineType is an Arm size, such as Standard_D4pds_v5
      id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Compute/galleries/talos/images/talos-arm64
    osDisk:
      sizeGB: 64
      ephemeral: ResourceDisk # must fit the size's temporary disk
    network:
      subnetID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/main/subnets/private
      securityGroupID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/networkSecurityGroups/common
      accelerated: true
      ipv6: Public
    admin: # Azure requires an account, and Talos ignores it
      username: talos
      sshPublicKey: ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDlJSHMVH+EB7DDreAUv81RI+AzQ8WUtSAzhR+drQyodcvkm+sHnRmrzjfhlzSGmYh+HMO1u5faA99FRYxrOh3ldDuB8gaGw48oyIxehN+3efeknsAv2LhOf/c6Xik7H2Om2iQbamfZ/MzCuagXF25ugCGiNOdUiDAnonFEwnbkFkqF2YZFCBdsTPoBZZCN+1/N4WhA8Ym7P24oZSnyXD3QHORtvGFLCbDu1Qor/tijHRYSW/TMrwWVP9zC/t/pCWp/jtSG9pF2N6atHG8RoLY1K4iE4t3QwenBuPielXdWN5vN6M373/ZMBljEjFSR+BjJMl0xXBJKbxkI9s4OEHfJ example
    vmAgent: false # Talos has none
