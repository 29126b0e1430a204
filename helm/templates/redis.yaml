{{- if include "polyaxon.isBundled" .Values.redis }}
{{- $component := list . "redis" }}
apiVersion: v1
kind: Service
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  selector: {{- include "polyaxon.selector" $component | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "polyaxon.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "polyaxon.selector" $component | nindent 8 }}
    spec: {{- include "polyaxon.pod" (list . 65534) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- include "polyaxon.container" . | nindent 10 }}
          command: [redis-server, --save, "", --requirepass, $(REDISCLI_AUTH)]
          workingDir: /
          env: {{- include "polyaxon.secretVariable" (list . "REDISCLI_AUTH" "redis-password") | nindent 12 }}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 3}
          livenessProbe: {exec: {command: [redis-cli, -e, ping]}, periodSeconds: 30, timeoutSeconds: 10}
          resources: {{ toJson .Values.redis.resources }}
{{- end }}
