apiVersion: v2
name: workerpool
description: Keeps pools of Kubernetes workers at size on Azure, GCP and Hetzner
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.31.0-0'
keywords: [nodes, azure, gcp, hetzner]
