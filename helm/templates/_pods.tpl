{{/* What every pod of the platform has. Takes (list $ USER). */}}
{{- define "polyaxon.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $values "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "polyaxon.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A variable from the release's Secret. Takes (list $ NAME KEY). */}}
{{- define "polyaxon.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom: {secretKeyRef: {name: {{ include "polyaxon.secretName" (first .) | quote }}, key: {{ last . }}}}
{{- end }}

{{/* A container of the server's image. */}}
{{- define "polyaxon.serverContainer" -}}
{{- $name := .Release.Name -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{ include "polyaxon.container" . }}
envFrom:
  - configMapRef: {name: {{ $name }}-settings}
  {{- with .Values.storage.s3.credentialsSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
env:
  {{- include "polyaxon.secretVariable" (list . "POLYAXON_SECRET_KEY" "secret-key") | nindent 2 }}
  {{- include "polyaxon.secretVariable" (list . "POLYAXON_METRICS_TOKEN" "metrics-token") | nindent 2 }}
  {{- range $part := list
    (list "postgresql" "POLYAXON_DATABASE_URL" "postgres://polyaxon:$(%s)@%s-postgresql:5432/polyaxon")
    (list "redis" "POLYAXON_BROKER_URL" "redis://:$(%s)@%s-redis:6379/0") }}
  {{- $given := get $.Values (first $part) }}
  {{- if include "polyaxon.isBundled" $given }}
  {{- $password := print (upper (first $part)) "_PASSWORD" }}
  {{- include "polyaxon.secretVariable" (list $ $password (print (first $part) "-password")) | nindent 2 }}
  - name: {{ index $part 1 }}
    value: {{ printf (last $part) $password $name | quote }}
  {{- else }}
  - name: {{ index $part 1 }}
    valueFrom: {secretKeyRef: {name: {{ $given.urlSecret | default (printf "%s-%s-url" $name (first $part)) | quote }}, key: url}}
  {{- end }}
  {{- end }}
{{- end }}

{{/* It changes with all that the server reads from outside its pod, so that the pods are replaced. */}}
{{- define "polyaxon.settingsChecksum" -}}
{{ print (include (print .Template.BasePath "/settings.yaml") .) .Values.postgresql.url .Values.redis.url | sha256sum }}
{{- end }}

{{/* The folders that the server writes to, and the profile that it reads. */}}
{{- define "polyaxon.serverMounts" -}}
- {name: home, mountPath: /var/lib/polyaxon}
- {name: tmp, mountPath: /tmp}
- {name: profile, mountPath: /etc/polyaxon}
{{- end }}

{{- define "polyaxon.serverVolumes" -}}
- {name: home, emptyDir: {}}
- {name: tmp, emptyDir: {}}
- {name: profile, configMap: {name: {{ .Release.Name }}-profile}}
{{- end }}
