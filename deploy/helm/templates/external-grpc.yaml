{{- with .Values.externalGrpc -}}
{{- if ne $.Values.cloudProvider "externalgrpc" }}{{ fail "externalGrpc needs cloudProvider: externalgrpc." }}{{ end -}}
{{- if not (and (kindIs "map" .) .address) }}{{ fail "externalGrpc is a map, and needs an address." }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bellows.fullname" $ }}-grpc
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "bellows.labels" $ | nindent 4 }}
data: {{- dict "config.yaml" (toYaml .) | toYaml | nindent 2 }}
{{- end }}
