{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "polyaxon.secretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "polyaxon.metadata" (list . "secrets") | nindent 2 }}
  # Running experiments outlive an uninstall, and their tokens are derived from the secret key.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range list "secret-key" "metrics-token" "postgresql-password" "redis-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 64 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- range $part := list "postgresql" "redis" }}
{{- with (get $.Values $part).url }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "polyaxon.metadata" (list $ (print $part "-url")) | nindent 2 }}
data:
  url: {{ b64enc . | quote }}
{{- end }}
{{- end }}
