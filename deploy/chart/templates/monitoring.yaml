{{- $name := include "workerpool.name" . -}}
{{- $metadata := include "workerpool.metadata" . | fromYaml -}}
{{- $monitoring := .Values.monitoring -}}
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  clusterIP: None
  ports:
    - {name: http, port: 8080, targetPort: http}
  selector:
    {{- include "workerpool.selectorLabels" . | nindent 4 }}
{{- with $monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (deepCopy $metadata) (pick . "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "workerpool.selectorLabels" $ | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with $monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (deepCopy $metadata) (pick . "labels") | toYaml | nindent 2 }}
spec:
  {{- $own := printf "job=%q, namespace=%q" $name $.Release.Namespace }}
  {{- $.Files.Get "files/alerts.yaml" | replace "job=\"workerpool\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with $monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" (printf "%s-dashboard" $name)) (deepCopy $metadata) (pick . "labels") | toYaml | nindent 2 }}
data:
  workerpool.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
