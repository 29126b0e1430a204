{{- /* What values.schema.json cannot say, or cannot explain. */}}
{{- if not .Values.image.repository }}
{{- fail "image.repository is not set. Build docker/Dockerfile, push it, and pass --set image.repository=REPOSITORY,image.tag=TAG." }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,39}$" .Release.Name) }}
{{- fail "The release's name goes into those of Services: it must be up to 40 letters, digits and dashes, and begin with a letter." }}
{{- end }}
{{- if eq (include "polyaxon.experimentsNamespace" .) .Release.Namespace }}
{{- fail "experiments.namespace is the release's own namespace, where experiments would be beside the platform's secrets. Name another." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host, such as polyaxon.example.com." }}
{{- end }}
{{- range $part := list "postgresql" "redis" }}
{{- if and (get $.Values $part).url (get $.Values $part).urlSecret }}
{{- fail (printf "Give %s.url or %s.urlSecret, not both." $part $part) }}
{{- end }}
{{- end }}
{{- range $name, $value := dict
  "POLYAXON_BACKEND" "nothing: the chart runs experiments on Kubernetes"
  "POLYAXON_NAMESPACE" "experiments.namespace"
  "POLYAXON_URL" "url or ingress.host"
  "POLYAXON_NETWORK_POLICIES" "networkPolicies.enabled"
  "POLYAXON_CLUSTER_PROFILE" "clusterProfile"
  "POLYAXON_STORAGE_URL" "storage"
  "POLYAXON_DATABASE_URL" "postgresql.url"
  "POLYAXON_BROKER_URL" "redis.url"
  "POLYAXON_SECRET_KEY" "existingSecret"
  "POLYAXON_METRICS_TOKEN" "existingSecret"
  "POLYAXON_HOME" "nothing: each pod has a home of its own" }}
{{- if hasKey $.Values.settings $name }}
{{- fail (printf "settings.%s is set by the chart. In its place use %s." $name $value) }}
{{- end }}
{{- end }}
