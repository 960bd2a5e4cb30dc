{{- define "spanline.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "spanline.pod" -}}
{{- $scheme := include "spanline.scheme" . -}}
metadata:
  labels:
    {{- include "spanline.selector" . | nindent 4 }}
    {{- with .Values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    {{- /* A change to the file restarts the pods. */}}
    checksum/config: {{ include "spanline.config" . | sha256sum | quote }}
    prometheus.io/scrape: "true"
    prometheus.io/port: "8083"
    prometheus.io/scheme: {{ $scheme }}
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "spanline.name" . }}
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add .Values.shutdownSeconds 15 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- range $name, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with $value }}
  {{- dict $name . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if .Values.worker.cluster }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "spanline.selector" . | nindent 10 }}
  {{- end }}
  {{- with .Values.plugins }}
  initContainers:
    {{- range . }}
    - name: plugin-{{ .name }}
      image: {{ quote .image }}
      command: [cp, {{ quote .path }}, /plugins/]
      resources:
        {{- toYaml $.Values.resources | nindent 8 }}
      securityContext:
        {{- include "spanline.containerSecurity" . | nindent 8 }}
      volumeMounts:
        - {name: plugins, mountPath: /plugins}
    {{- end }}
  {{- end }}
  containers:
    - name: worker
      image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
      args: [run, /etc/spanline/spanline.conf]
      env:
        - name: SPANLINE_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ quote .Values.secrets.api }}, key: token}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - {name: api, containerPort: 8083}
      {{- /* A day, because a worker in a cluster waits here for Kafka, and a restart would not help. */}}
      startupProbe:
        httpGet: {path: /health, port: api{{ if eq $scheme "https" }}, scheme: HTTPS{{ end }}}
        periodSeconds: 2
        failureThreshold: 43200
      readinessProbe:
        httpGet: {path: /health, port: api{{ if eq $scheme "https" }}, scheme: HTTPS{{ end }}}
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        httpGet: {path: /health, port: api{{ if eq $scheme "https" }}, scheme: HTTPS{{ end }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- include "spanline.containerSecurity" . | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/spanline, readOnly: true}
        - {name: secrets, mountPath: /secrets, readOnly: true}
        - {name: plugins, mountPath: /plugins, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if include "spanline.hasVolume" . }}
        - {name: data, mountPath: /var/lib/spanline}
        {{- end }}
        {{- with .Values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "spanline.name" . }}}
    - name: secrets
      secret: {secretName: {{ quote .Values.secrets.files }}, optional: true, defaultMode: 0440}
    - name: plugins
      emptyDir: {sizeLimit: 256Mi}
    - name: tmp
      emptyDir: {sizeLimit: {{ quote .Values.storage.temporarySize }}}
    {{- with .Values.storage.existingClaim }}
    - name: data
      persistentVolumeClaim: {claimName: {{ quote . }}}
    {{- end }}
    {{- with .Values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
