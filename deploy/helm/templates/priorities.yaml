{{- /* The name is fixed, so a dry run reads the ConfigMap of the release that it runs beside. */ -}}
{{- if and .Values.expanderPriorities (include "bellows.usesPriorities" .) (not .Values.dryRun) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "bellows.labels" . | nindent 4 }}
  {{- with .Values.priorityConfigMapAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  priorities: |-
    {{- if kindIs "string" .Values.expanderPriorities }}
    {{- .Values.expanderPriorities | nindent 4 }}
    {{- else }}
    {{- range $priority, $patterns := .Values.expanderPriorities }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
