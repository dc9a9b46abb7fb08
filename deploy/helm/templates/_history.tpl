{{/* What the history needs of the pod, as a YAML map. It is empty when nothing is recorded. */}}
{{- define "bellows.history" -}}
{{- $history := .Values.history | default dict -}}
{{- if not (kindIs "map" $history) }}{{ fail "history is a map: set history.enabled." }}{{ end -}}
{{- if $history.enabled -}}
{{- /* An emptyDir gets no sizeLimit, since the kubelet would evict the pod for crossing it. */ -}}
{{- $source := $history.volume | default (dict "emptyDir" dict) -}}
{{- if $history.claimSize -}}
  {{- if $history.volume }}{{ fail "Set history.claimSize or history.volume, not both." }}{{ end -}}
  {{- if gt (int .Values.replicaCount) 1 -}}
    {{- fail "history.claimSize makes a claim for one pod. For several replicas, name a ReadWriteMany claim in history.volume." -}}
  {{- end -}}
  {{- $source = dict "persistentVolumeClaim" (dict "claimName" (print (include "bellows.fullname" .) "-history")) -}}
{{- end -}}
path: /var/lib/bellows/history
volume: {{- set (deepCopy $source) "name" "bellows-history" | toYaml | nindent 2 }}
{{- if not (hasKey $source "emptyDir") }}
{{- /* A new volume belongs to root, and the image runs as this group. */}}
fsGroup: 65532
{{- end }}
{{- if and (hasKey $source "persistentVolumeClaim") (le (int .Values.replicaCount) 1) }}
{{- /* The old pod must let go of the disk first. An upgrade to Recreate would be refused for the rollingUpdate left over. */}}
strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 0
    maxUnavailable: 1
{{- end }}
{{- end -}}
{{- end -}}
