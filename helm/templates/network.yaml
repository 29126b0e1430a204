{{- with .Values.networkPolicies }}
{{- if .enabled }}
{{- $experiments := include "polyaxon.experimentsNamespace" $ }}
{{- $ours := dict "matchLabels" (dict "app.kubernetes.io/instance" $.Release.Name) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "polyaxon.metadata" (list $ "platform") | nindent 2 }}
spec:
  podSelector: {{ toJson $ours }}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {{ toJson $ours }}}]
      ports: [{port: 5432}, {port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "polyaxon.metadata" (list $ "api") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "polyaxon.selector" (list $ "api") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      {{- with .apiFrom }}
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $experiments }}}}
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-experiments
  namespace: {{ $experiments }}
  labels: {{- include "polyaxon.labels" $ | nindent 4 }}
spec:
  podSelector: {matchExpressions: [{key: polyaxon/installation, operator: Exists}]}
  policyTypes: [Ingress{{ if .experimentsEgress }}, Egress{{ end }}]
  ingress:
    - from: {{ prepend .experimentsFrom (dict "podSelector" dict) | toJson }}
  {{- with .experimentsEgress }}
  egress:
    - to: [{podSelector: {}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 8000}]
      to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}}
          podSelector:
            matchLabels: {{- include "polyaxon.selector" (list $ "api") | nindent 14 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
