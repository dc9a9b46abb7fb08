{{- with .Values.schedulerConfig -}}
{{- $text := . -}}
{{- if kindIs "map" . }}{{ $text = merge (dict) . (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") | toYaml }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bellows.fullname" $ }}-scheduler
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "bellows.labels" $ | nindent 4 }}
data: {{- dict "config.yaml" $text | toYaml | nindent 2 }}
{{- end }}
