{{/* The container's command, as a YAML list. It fails on values with which Bellows could scale nothing. */}}
{{- define "bellows.command" -}}
{{- $provider := .Values.cloudProvider -}}
{{- $providers := list "aws" "azure" "clusterapi" "externalgrpc" "gce" "oci" "oci-oke" "rancher" -}}
{{- if not (has $provider $providers) -}}
{{- fail (printf "cloudProvider: %q is not one of %s\nOther clouds run through externalgrpc: see docs/providers/other-clouds.md." (toString $provider) (join ", " $providers)) -}}
{{- end -}}

{{- $command := include "bellows.arguments" . | fromYamlArray -}}
{{- $namesGroups := regexMatch "(^| )--?(nodes|node-group-auto-discovery)[= ]" (join " " $command) -}}
{{- if not (or $namesGroups (has $provider (list "externalgrpc" "rancher"))) -}}
{{- fail "No node group is configured. Set autoscalingGroups; or autoDiscovery.clusterName on aws, azure and clusterapi; or autoscalingGroupsnamePrefix on gce." -}}
{{- end -}}
{{- toYaml $command -}}
{{- end -}}

{{- define "bellows.arguments" -}}
{{- $remote := and (eq .Values.cloudProvider "clusterapi") (eq .Values.clusterAPIMode "kubeconfig-incluster") -}}
{{- $namespace := $remote | ternary (.Values.clusterAPIConfigMapsNamespace | default "kube-system") .Release.Namespace -}}
- ./cluster-autoscaler
{{- include "bellows.flag" (list "cloud-provider" .Values.cloudProvider) }}
{{- include "bellows.flag" (list "namespace" $namespace) }}
{{- range $index, $group := .Values.autoscalingGroups }}
{{- include "bellows.checkGroup" (list "autoscalingGroups" $index $group) }}
{{- include "bellows.flag" (list "nodes" (printf "%d:%d:%v" (int .minSize) (int .maxSize) .name)) }}
{{- end }}
{{- include "bellows.providerFlags" . }}
{{- include "bellows.ownFlags" . }}
{{- range $key, $value := .Values.extraArgs }}
{{- include "bellows.flag" (list (splitList "_" $key | first) $value) }}
{{- end }}
{{- range .Values.customArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}

{{/* One list item from a flag's name and value. Null gives the bare flag. */}}
{{- define "bellows.flag" -}}
{{- $value := kindIs "invalid" (last .) | ternary "" (print "=" (include "bellows.text" (last .))) }}
- {{ print "--" (first .) $value | quote }}
{{- end -}}

{{- define "bellows.checkGroup" -}}
{{- $group := last . -}}
{{- $sizes := printf "%s:%s" (include "bellows.text" $group.minSize) (include "bellows.text" $group.maxSize) -}}
{{- if not (and $group.name (regexMatch "^[0-9]+:[0-9]+$" $sizes) (le (int $group.minSize) (int $group.maxSize))) -}}
{{- fail (printf "%s[%d] needs a name, and whole numbers with minSize at most maxSize." (first .) (index . 1)) -}}
{{- end -}}
{{- end -}}

{{- define "bellows.providerFlags" -}}
{{- $provider := .Values.cloudProvider -}}
{{- $discovery := .Values.autoDiscovery -}}
{{- $clusterName := tpl ($discovery.clusterName | default "" | toString) . -}}
{{- $rules := list -}}
{{- if and (eq $provider "aws") $clusterName -}}
  {{- $rules = list (print "asg:tag=" (tpl (join "," $discovery.tags) .)) -}}
{{- else if and (eq $provider "azure") $clusterName -}}
  {{- $rules = list (print "label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=" $clusterName) -}}
{{- else if eq $provider "gce" -}}
  {{- range $index, $group := .Values.autoscalingGroupsnamePrefix -}}
    {{- include "bellows.checkGroup" (list "autoscalingGroupsnamePrefix" $index $group) -}}
    {{- $rules = append $rules (printf "mig:namePrefix=%s,min=%d,max=%d" (tpl .name $) (int .minSize) (int .maxSize)) -}}
  {{- end -}}
{{- else if eq $provider "clusterapi" -}}
  {{- $terms := list -}}
  {{- with $clusterName }}{{ $terms = append $terms (print "clusterName=" .) }}{{ end -}}
  {{- with $discovery.namespace }}{{ $terms = append $terms (print "namespace=" .) }}{{ end -}}
  {{- range $discovery.labels -}}
    {{- range $key, $value := . }}{{ $terms = append $terms (print $key "=" (include "bellows.text" $value)) }}{{ end -}}
  {{- end -}}
  {{- with $terms }}{{ $rules = list (print "clusterapi:" (join "," .)) }}{{ end -}}
{{- end -}}
{{- range $rules }}{{ include "bellows.flag" (list "node-group-auto-discovery" .) }}{{ end -}}

{{- if eq $provider "clusterapi" -}}
  {{- include "bellows.clusterApiFlags" .Values -}}
{{- else if and .Values.cloudConfigPath (has $provider (list "aws" "rancher")) -}}
  {{- include "bellows.flag" (list "cloud-config" .Values.cloudConfigPath) -}}
{{- end -}}
{{- end -}}

{{- define "bellows.clusterApiFlags" -}}
{{- $workload := list "kubeconfig" .clusterAPIWorkloadKubeconfigPath -}}
{{- $management := list "cloud-config" .clusterAPICloudConfigPath -}}
{{- $modes := dict
  "incluster-incluster" (list)
  "incluster-kubeconfig" (list $management)
  "kubeconfig-incluster" (list $workload (list "clusterapi-cloud-config-authoritative" nil))
  "kubeconfig-kubeconfig" (list $workload $management)
  "single-kubeconfig" (list $workload) -}}
{{- if not (hasKey $modes .clusterAPIMode) -}}
{{- fail (printf "clusterAPIMode: %q is not one of %s" .clusterAPIMode (keys $modes | sortAlpha | join ", ")) -}}
{{- end -}}
{{- range get $modes .clusterAPIMode }}{{ include "bellows.flag" . }}{{ end -}}
{{- end -}}

{{/* After `helm upgrade --reuse-values` none of these values exists, not even as a default. */}}
{{- define "bellows.ownFlags" -}}
{{- if eq .Values.cloudProvider "aws" -}}
  {{- with .Values.awsInterruptionQueue }}{{ include "bellows.flag" (list "aws-interruption-queue" .) }}{{ end -}}
{{- end -}}
{{- if .Values.policy }}{{ include "bellows.flag" (list "policy-file" "/etc/bellows/policy.yaml") }}{{ end -}}
{{- if .Values.externalGrpc }}{{ include "bellows.flag" (list "cloud-config" "/etc/bellows-grpc/config.yaml") }}{{ end -}}
{{- if .Values.schedulerConfig }}{{ include "bellows.flag" (list "scheduler-config-file" "/etc/bellows-scheduler/config.yaml") }}{{ end -}}
{{- $consolidate := .Values.consolidate | default dict -}}
{{- if not (kindIs "map" $consolidate) }}{{ fail "consolidate is a map: set consolidate.enabled." }}{{ end -}}
{{- if $consolidate.enabled -}}
  {{- include "bellows.flag" (list "consolidate" nil) -}}
  {{- range $key, $value := pick $consolidate "minSaving" "minNodeAge" "maxNodes" -}}
    {{- if include "bellows.text" $value -}}
      {{- include "bellows.flag" (list (print "consolidate-" (kebabcase $key)) $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- with include "bellows.history" . | fromYaml -}}
  {{- include "bellows.flag" (list "history-dir" .path) -}}
  {{- with $.Values.history.maxSize }}{{ include "bellows.flag" (list "history-max-size" .) }}{{ end -}}
{{- end -}}
{{- if .Values.dryRun }}{{ include "bellows.flag" (list "dry-run" nil) }}{{ end -}}
{{- with .Values.dashboardAddress }}{{ include "bellows.flag" (list "dashboard-address" .) }}{{ end -}}
{{- end -}}
