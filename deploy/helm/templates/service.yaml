{{- with .Values.service -}}
{{- if .create -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "bellows.fullname" $ | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (dict) (.labels | default dict) (include "bellows.labels" $ | fromYaml) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "bellows.given" (pick . "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges") | trim | nindent 2 }}
  selector: {{- .selector | default (include "bellows.selector" $ | fromYaml) | toYaml | nindent 4 }}
  ports:
    - name: {{ quote .portName }}
      port: {{ .servicePort }}
      protocol: TCP
      targetPort: 8085
{{- end }}
{{- end }}
