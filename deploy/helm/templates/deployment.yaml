{{- $values := .Values -}}
{{- $selector := merge (dict) ($values.podLabels | default dict) (include "bellows.selector" . | fromYaml) -}}
{{- $storage := include "bellows.storage" . | fromYaml -}}
{{- $history := include "bellows.history" . | fromYaml -}}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) -}}
{{- /* These settings are read only at start, so a change must replace the pod. */ -}}
{{- with $values.externalGrpc }}{{ $_ := set $annotations "checksum/external-grpc" (toYaml . | sha256sum) }}{{ end -}}
{{- with $values.schedulerConfig }}{{ $_ := set $annotations "checksum/scheduler-config" (toYaml . | sha256sum) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bellows.metadata" . | nindent 2 }}
  {{- with $values.deployment.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ $values.replicaCount }}
  revisionHistoryLimit: {{ $values.revisionHistoryLimit }}
  {{- with $values.updateStrategy | default $history.strategy }}
  strategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- $values.deployment.selector | default $selector | toYaml | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) ($values.podLabels | default dict) ($values.additionalLabels | default dict) $selector | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "bellows.serviceAccountName" . | quote }}
      {{- $passed := pick $values "affinity" "dnsConfig" "dnsPolicy" "hostNetwork" "initContainers" "nodeSelector" "priorityClassName" "securityContext" "tolerations" "topologySpreadConstraints" }}
      {{- $security := deepCopy ($values.securityContext | default dict) }}
      {{- if and $history.fsGroup (not (hasKey $security "fsGroup")) }}{{ $_ := set $passed "securityContext" (set $security "fsGroup" $history.fsGroup) }}{{ end }}
      {{- include "bellows.given" (set $passed "volumes" $storage.volumes) | trim | nindent 6 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ include "bellows.name" . | quote }}
          {{- with include "bellows.imageWarning" . }}
          # {{ . }}
          {{- end }}
          image: {{ include "bellows.image" . | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: {{- include "bellows.command" . | nindent 12 }}
          env: {{- include "bellows.env" . | trim | nindent 12 }}
          {{- if or $values.envFromSecret $values.envFromConfigMap }}
          envFrom:
            {{- with $values.envFromSecret }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
            {{- with $values.envFromConfigMap }}
            - configMapRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          ports:
            - containerPort: 8085
          {{- /* Under the CPU limits that are usual here, such as 100m, a start takes tens of seconds. */}}
          {{- range $probe, $failures := dict "startupProbe" 30 "livenessProbe" 3 }}
          {{ $probe }}:
            httpGet:
              path: /health-check
              port: 8085
            timeoutSeconds: 5
            failureThreshold: {{ $failures }}
          {{- end }}
          {{- include "bellows.given" (dict "resources" $values.resources "securityContext" $values.containerSecurityContext "volumeMounts" $storage.mounts) | trim | nindent 10 }}
        {{- with $values.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
