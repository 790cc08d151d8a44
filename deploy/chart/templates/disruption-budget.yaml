apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "workerpool.metadata" . | nindent 2 }}
spec:
  # Not minAvailable, with which a single replica could never drain its own Node.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "workerpool.selectorLabels" . | nindent 6 }}
