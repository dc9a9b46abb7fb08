{{- $name := include "bellows.fullname" . | quote -}}
{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  {{- include "bellows.given" (dict "namespace" $monitor.namespace "labels" $monitor.selector "annotations" $monitor.annotations) | trim | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels: {{- include "bellows.selector" . | nindent 6 }}
  endpoints:
    - port: {{ quote .Values.service.portName }}
      {{- tpl (include "bellows.given" (pick $monitor "interval" "path" "relabelings" "metricRelabelings")) . | trim | nindent 6 }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $group := .Values.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  {{- include "bellows.given" (dict "namespace" $group.namespace "labels" $group.additionalLabels) | trim | nindent 2 }}
spec:
  groups:
    - name: {{ $name }}
      {{- with $group.interval }}
      interval: {{ . }}
      {{- end }}
      rules: {{- tpl (toYaml $group.rules) . | nindent 8 }}
{{- end }}
