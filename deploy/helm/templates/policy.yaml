{{- with .Values.policy -}}
{{- $text := . -}}
{{- if kindIs "map" . }}{{ $text = merge (dict) . (dict "version" 1) | toYaml }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bellows.fullname" $ }}-policy
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "bellows.labels" $ | nindent 4 }}
data: {{- dict "policy.yaml" $text | toYaml | nindent 2 }}
{{- end }}
