{{- with .Values.storage.volume }}
{{- if not (or $.Values.storage.s3.url .existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "polyaxon.metadata" (list $ "storage") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .accessMode }}]
  resources: {requests: {storage: {{ .size }}}}
  {{- if kindIs "string" .storageClass }}
  storageClassName: {{ quote .storageClass }}
  {{- end }}
{{- end }}
{{- end }}
