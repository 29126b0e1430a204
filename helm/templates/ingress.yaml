{{- with .Values.ingress }}
{{- if .enabled }}
{{- $certificates := dict .host (.tls.secretName | default (print $.Release.Name "-tls")) }}
{{- if .appDomain }}
{{- $_ := set $certificates (print "*." .appDomain) (.tls.appSecretName | default (print $.Release.Name "-apps-tls")) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "polyaxon.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tls.enabled }}
  tls:
    {{- range $host, $secret := $certificates }}
    - {hosts: [{{ quote $host }}], secretName: {{ quote $secret }}}
    {{- end }}
  {{- end }}
  rules:
    {{- range $host, $_ := $certificates }}
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-api, port: {name: http}}}
    {{- end }}
{{- end }}
{{- end }}
