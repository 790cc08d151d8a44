# Flatcar workers behind a dual-stack load balancer, from a marketplace image.
# It applies to the sandbox as it is. For a real subscription, put in your own ids and SSH key.
apiVersion: workerpool.dev/v1alpha1
kind: WorkerPool
metadata:
  name: flatcar-azure
spec:
  replicas: 2
  machineType: Standard_D2as_v5
  credentialsRef:
    name: azure # tenantID, clientID and clientSecret; omit to use the controller's workload identity
  bootstrap:
    secretRef:
      name: bootstrap # Ignition JSON from butane
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: demo
    location: centralus
    image: # the newest version is pinned in status.image
      publisher: kinvolk
      offer: flatcar-container-linux-free
      sku: stable-gen2
      plan: true # accept its terms once, with az vm image terms accept
    arm64Image:
      publisher: kinvolk
      offer: flatcar-container-linux-corevm
      sku: stable
    osDisk:
      type: Standard_LRS
    network:
      subnetID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/ramius/subnets/worker
      securityGroupID: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/networkSecurityGroups/ramius-worker
      ipv6: Private
      backendPoolIDs: # also the workers' way out to the internet
        ipv4:
          - /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/ramius/backendAddressPools/worker-ipv4
        ipv6:
          - /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/ramius/backendAddressPools/worker-ipv6
    admin:
      username: core
      sshPublicKey: ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDlJSHMVH+EB7DDreAUv81RI+AzQ8WUtSAzhR+drQyodcvkm+sHnRmrzjfhlzSGmYh+HMO1u5faA99FRYxrOh3ldDuB8gaGw48oyIxehN+3efeknsAv2LhOf/c6Xik7H2Om2iQbamfZ/MzCuagXF25ugCGiNOdUiDAnonFEwnbkFkqF2YZFCBdsTPoBZZCN+1/N4WhA8Ym7P24oZSnyXD3QHORtvGFLCbDu1Qor/tijHRYSW/TMrwWVP9zC/t/pCWp/jtSG9pF2N6atHG8RoLY1K4iE4t3QwenBuPielXdWN5vN6M373/ZMBljEjFSR+BjJMl0xXBJKbxkI9s4OEHfJ example
    terminationNotice: true # Azure holds each deletion for up to 5 minutes; not offered on spot
