apiVersion: v1
kind: Service
metadata: {{- include "polyaxon.metadata" (list . "api") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "polyaxon.selector" (list . "api") | nindent 4 }}
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http}]
