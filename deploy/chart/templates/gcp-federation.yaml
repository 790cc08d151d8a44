{{- $gcp := .Values.gcp.workloadIdentity -}}
{{- if $gcp.provider }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "workerpool.name" . }}-gcp
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "workerpool.labels" . | nindent 4 }}
data:
  credentials.json: |
    {
      "type": "external_account",
      "audience": "//iam.googleapis.com/{{ $gcp.provider }}",
      "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
      "token_url": "https://sts.googleapis.com/v1/token",
      {{- with $gcp.serviceAccount }}
      "service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{{ . }}:generateAccessToken",
      {{- end }}
      "credential_source": {"file": "/var/run/workerpool/gcp/token"}
    }
{{- end }}
