{{- /* Not a hook, which would run before the bundled database exists. The server's new pods wait for it instead. */}}
{{- $version := print .Release.Revision .Chart.Version (toJson .Values) | sha256sum | trunc 8 }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migration-{{ $version }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "polyaxon.labels" . | nindent 4 }}
    app.kubernetes.io/component: migration
spec:
  backoffLimit: 4
  # Helm does not remove the Job of an upgrade that failed. A week leaves time to read its log.
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels: {{- include "polyaxon.labels" . | nindent 8 }}
        app.kubernetes.io/component: migration
      annotations: {{ toJson .Values.podAnnotations }}
    spec: {{- include "polyaxon.pod" (list . 10001) | nindent 6 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: migration
          {{- include "polyaxon.serverContainer" . | nindent 10 }}
          args: [upgrade]
          resources: {{ toJson .Values.worker.resources }}
          volumeMounts: {{- include "polyaxon.serverMounts" . | nindent 12 }}
      volumes: {{- include "polyaxon.serverVolumes" . | nindent 8 }}
