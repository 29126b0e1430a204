{{- range $part := list "api" "worker" "monitor" }}
{{- $values := get $.Values $part }}
{{- $component := list $ $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "polyaxon.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "polyaxon.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $part }}
      annotations: {{ merge (dict "checksum/settings" (include "polyaxon.settingsChecksum" $)) $.Values.podAnnotations | toJson }}
    spec: {{- include "polyaxon.pod" (list $ 10001) | nindent 6 }}
      serviceAccountName: {{ $.Release.Name }}-server
      terminationGracePeriodSeconds: 60
      {{- if include "polyaxon.isOnOneNode" $ }}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/instance: {{ $.Release.Name }}}
                matchExpressions:
                  - {key: app.kubernetes.io/component, operator: In, values: [api, worker, monitor]}
      {{- else }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "polyaxon.selector" $component | nindent 14 }}
      {{- end }}
      containers:
        - name: {{ $part }}
          {{- include "polyaxon.serverContainer" $ | nindent 10 }}
          resources: {{ toJson $values.resources }}
          volumeMounts: {{- include "polyaxon.serverMounts" $ | nindent 12 }}
            {{- if not $.Values.storage.s3.url }}
            - {name: storage, mountPath: /storage}
            {{- end }}
          {{- if eq $part "api" }}
          args: [api, --host, 0.0.0.0]
          ports: [{name: http, containerPort: 8000}]
          # It listens once the database is migrated, however long that takes.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 900}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 6}
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- else }}
          args: [{{ $part }}{{ with $values.concurrency }}, --concurrency={{ . }}{{ end }}]
          {{- $isAlive := list "sh" "-c" (printf "find $POLYAXON_HOME/%s.alive -mmin -0.5 | grep -q ." $part) | toJson }}
          startupProbe: {exec: {command: {{ $isAlive }}}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 900}
          livenessProbe: {exec: {command: {{ $isAlive }}}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 10}
          {{- end }}
      volumes: {{- include "polyaxon.serverVolumes" $ | nindent 8 }}
        {{- if not $.Values.storage.s3.url }}
        - name: storage
          persistentVolumeClaim: {claimName: {{ $.Values.storage.volume.existingClaim | default (print $.Release.Name "-storage") | quote }}}
        {{- end }}
{{- /* Pods that are tied to one node can only leave it all together, which a budget would forbid. */}}
{{- if and $.Values.disruptionBudgets.enabled (not (include "polyaxon.isOnOneNode" $)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "polyaxon.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "polyaxon.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
