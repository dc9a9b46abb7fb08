{{/* A scalar as text. Helm reads every number as a float, and would print 1000000 as 1e+06. */}}
{{- define "bellows.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end -}}
{{- end -}}

{{/* The entries of a dict that are not empty, as YAML; nothing if there are none. */}}
{{- define "bellows.given" -}}
{{- range $key, $value := . -}}
{{- if $value }}{{ dict $key $value | toYaml | nindent 0 }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes the root and a map of annotations whose keys and values are templates. */}}
{{- define "bellows.templatedAnnotations" -}}
{{- $root := first . -}}
{{- with last . -}}
annotations:
  {{- range $key, $value := . }}
  {{ tpl $key $root | quote }}: {{ tpl (include "bellows.text" $value) $root | trimAll "\"'" | quote }}
  {{- end }}
{{- end -}}
{{- end -}}

{{- define "bellows.usesPriorities" -}}
{{- if (.Values.extraArgs).expander | default "" | splitList "," | has "priority" }}true{{ end -}}
{{- end -}}

{{- define "bellows.image" -}}
{{- .Values.image.repository }}:{{ include "bellows.text" .Values.image.tag | default (print "v" .Chart.AppVersion) -}}
{{- end -}}

{{- define "bellows.imageWarning" -}}
{{- $image := include "bellows.image" . -}}
{{- if regexMatch "(^|/)cluster-autoscaler(-a[a-z0-9]+)?:|:v?1\\.[1-9][0-9]\\.[0-9]" $image -}}
WARNING: the values still pin Cluster Autoscaler's image or tag, {{ quote $image }}. Set image.repository and image.tag to your build of Bellows.
{{- end -}}
{{- end -}}
