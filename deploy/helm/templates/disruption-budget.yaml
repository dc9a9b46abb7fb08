{{- with .Values.podDisruptionBudget -}}
{{- if and .minAvailable .maxUnavailable -}}
{{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both. Set maxUnavailable to null." -}}
{{- end -}}
{{- $version := $.Values.kubeTargetVersionOverride | default $.Capabilities.KubeVersion.Version | toString -}}
apiVersion: {{ semverCompare "<1.21.0-0" $version | ternary "policy/v1beta1" "policy/v1" }}
kind: PodDisruptionBudget
metadata:
  {{- include "bellows.metadata" $ | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- .selector | default (include "bellows.selector" $ | fromYaml) | toYaml | nindent 6 }}
  {{- include "bellows.given" (pick . "minAvailable" "maxUnavailable") | trim | nindent 2 }}
{{- end }}
