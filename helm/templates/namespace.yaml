{{- if .Values.experiments.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "polyaxon.experimentsNamespace" . }}
  labels: {{ merge (include "polyaxon.labels" . | fromYaml) .Values.experiments.namespaceLabels | toJson }}
  # It holds running experiments, and people's claims and secrets.
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
