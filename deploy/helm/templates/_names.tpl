{{/* Names and selectors equal those of Cluster Autoscaler's chart, so that an upgrade replaces its objects in place. */}}

{{/* That chart builds on its own name, which is the alias where a parent chart gives one. */}}
{{- define "bellows.baseName" -}}
{{- $chart := eq .Chart.Name "bellows" | ternary "cluster-autoscaler" .Chart.Name -}}
{{- .Values.nameOverride | default (printf "%s-%s" .Values.cloudProvider $chart) -}}
{{- end -}}

{{- define "bellows.name" -}}
{{- include "bellows.baseName" . | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "bellows.fullname" -}}
{{- $parts := list .Release.Name (include "bellows.baseName" .) | uniq -}}
{{- .Values.fullnameOverride | default (join "-" $parts) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "bellows.serviceAccountName" -}}
{{- $account := .Values.rbac.serviceAccount -}}
{{- $account.name | default ($account.create | ternary (include "bellows.fullname" .) "default") -}}
{{- end -}}

{{- define "bellows.selector" -}}
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/name: {{ include "bellows.name" . | quote }}
{{- end -}}

{{- define "bellows.labels" -}}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 -}}
{{- $release := dict "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" $chart -}}
{{- merge (dict) (.Values.additionalLabels | default dict) (include "bellows.selector" . | fromYaml) $release | toYaml -}}
{{- end -}}

{{- define "bellows.metadata" -}}
name: {{ include "bellows.fullname" . | quote }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "bellows.labels" . | nindent 2 }}
{{- end -}}

{{/* Values written for Cluster Autoscaler's chart call its helpers from extraObjects, rules and annotations. */}}
{{- define "cluster-autoscaler.name" }}{{ include "bellows.name" . }}{{ end -}}
{{- define "cluster-autoscaler.fullname" }}{{ include "bellows.fullname" . }}{{ end -}}
{{- define "cluster-autoscaler.labels" }}{{ include "bellows.labels" . }}{{ end -}}
{{- define "cluster-autoscaler.instance-name" }}{{ include "bellows.selector" . }}{{ end -}}
{{- define "cluster-autoscaler.serviceAccountName" }}{{ include "bellows.serviceAccountName" . }}{{ end -}}
