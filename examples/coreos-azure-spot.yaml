# Container Linux spot workers, IPv4 only, as in an older Typhoon cluster.
# It applies to the sandbox as it is. For a real subscription, put in your own ids and SSH key.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: coreos-azure-spot
spec:
  replicas: 1
  machineType: Standard_DS1_v2
  spot: true # an evicted VM is replaced at once, with no autoscale setting
  credentialsRef:
    name: azure # tenantID, clientID and clientSecret; omit to use the controller's workload identity
  bootstrap:
    secretRef:
      name: bootstrap # Ignition JSON
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: demo
    location: centralus
    singlePlacementGroup: true # a Basic load balancer needs it; at most 100 VMs
    image: # Container Linux is retired: for a new pool, see flatcar-azure-spot.yaml
      publisher: CoreOS
      offer: CoreOS
      sku: stable
    osDisk:
      type: Standard_LRS
    network:
      subnetID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/legacy/subnets/worker
      securityGroupID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/networkSecurityGroups/legacy-worker
      backendPoolIDs:
        ipv4:
          - /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/legacy/backendAddressPools/workers
    admin:
      username: core
      sshPublicKey: ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDlJSHMVH+EB7DDreAUv81RI+AzQ8WUtSAzhR+drQyodcvkm+sHnRmrzjfhlzSGmYh+HMO1u5faA99FRYxrOh3ldDuB8gaGw48oyIxehN+3efeknsAv2LhOf/c6Xik7H2Om2iQbamfZ/MzCuagXF25ugCGiNOdUiDAnonFEwnbkFkqF2YZFCBdsTPoBZZCN+1/N4WhA8Ym7P24oZSnyXD3QHORtvGFLCbDu1Qor/tijHRYSW/TMrwWVP9zC/t/pCWp/jtSG9pF2N6atHG8RoLY1K4iE4t3QwenBuPielXdWN5vN6M373/ZMBljEjFSR+BjJMl0xXBJKbxkI9s4OEHfJ example
