{{- $rbac := .Values.rbac -}}
{{- if $rbac.create -}}
{{- $rules := .Files.Get "files/rbac.yaml" | fromYaml -}}

{{- /* These go in the ClusterRole, or in the Role when there is none. */ -}}
{{- $wide := $rules.lease -}}
{{- if and (eq .Values.cloudProvider "clusterapi") (hasSuffix "-incluster" .Values.clusterAPIMode) -}}
  {{- $wide = concat $wide $rules.clusterApi -}}
{{- end -}}
{{- range $rbac.extras -}}
  {{- if not (hasKey $rules.extras .) -}}
    {{- fail (printf "rbac.extras: %q is not one of %s" . (keys $rules.extras | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- $wide = concat $wide (get $rules.extras .) -}}
{{- end -}}

{{- $roles := dict "ClusterRole" (concat $rules.cluster $wide) "Role" $rules.status -}}
{{- if not $rbac.clusterScoped -}}
  {{- $priorities := include "bellows.usesPriorities" . | empty | ternary list $rules.priorities -}}
  {{- $roles = dict "Role" (concat $rules.status $priorities $wide) -}}
{{- end -}}

{{- range $kind, $granted := $roles }}
{{- $metadata := include "bellows.metadata" $ | fromYaml }}
{{- if eq $kind "ClusterRole" }}{{ $metadata = omit $metadata "namespace" }}{{ end }}
{{- $metadata = merge $metadata (include "bellows.templatedAnnotations" (list $ $rbac.annotations) | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range $rule := $granted }}
  {{- $verbs := list }}
  {{- range .verbs }}
    {{- if or (not $.Values.dryRun) (has . (list "get" "list" "watch")) }}{{ $verbs = append $verbs . }}{{ end }}
  {{- end }}
  {{- with $verbs }}{{ list (merge (dict "verbs" .) $rule) | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  {{- with $rbac.additionalRules }}{{ toYaml . | nindent 2 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bellows.serviceAccountName" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}

{{- if $rbac.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "bellows.serviceAccountName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "bellows.labels" . | nindent 4 }}
  {{- include "bellows.templatedAnnotations" (list . $rbac.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: {{ $rbac.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- end }}
