{{- if include "polyaxon.isBundled" .Values.postgresql }}
{{- $component := list . "postgresql" }}
apiVersion: v1
kind: Service
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  selector: {{- include "polyaxon.selector" $component | nindent 4 }}
  ports: [{name: postgresql, port: 5432}]
---
# Not one of the StatefulSet's volumeClaimTemplates, whose size no upgrade may change.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.postgresql.size }}}}
  {{- if kindIs "string" .Values.postgresql.storageClass }}
  storageClassName: {{ quote .Values.postgresql.storageClass }}
  {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-postgresql
  selector:
    matchLabels: {{- include "polyaxon.selector" $component | nindent 6 }}
  template:
    metadata:
      # With no version among them, an upgrade of the chart does not restart the database.
      labels: {{- include "polyaxon.selector" $component | nindent 8 }}
    spec: {{- include "polyaxon.pod" (list . 65534) | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120
      containers:
        - name: postgresql
          image: {{ quote .Values.postgresql.image }}
          {{- include "polyaxon.container" . | nindent 10 }}
          command: [sh, -ec, {{ .Files.Get "files/postgresql.sh" | toJson }}]
          env:
            - {name: PGDATA, value: /data/postgresql}
            - {name: PGHOST, value: /tmp}
            - {name: PGUSER, value: polyaxon}
            - {name: MAX_CONNECTIONS, value: {{ quote .Values.postgresql.maxConnections }}}
            {{- include "polyaxon.secretVariable" (list . "PASSWORD" "postgresql-password") | nindent 12 }}
          ports: [{name: postgresql, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready]}, periodSeconds: 3, timeoutSeconds: 5, failureThreshold: 10}
          # On SIGTERM it would wait for its clients to leave.
          lifecycle: {preStop: {exec: {command: [pg_ctl, stop, --mode=fast, --no-wait]}}}
          resources: {{ toJson .Values.postgresql.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}-postgresql}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
{{- end }}
