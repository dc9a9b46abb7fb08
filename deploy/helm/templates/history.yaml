{{- if and (include "bellows.history" .) (.Values.history | default dict).claimSize -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ print (include "bellows.fullname" .) "-history" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "bellows.labels" . | nindent 4 }}
  annotations:
    # The record of a dry run is still wanted once that release has gone.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.history.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ include "bellows.text" .Values.history.claimSize | quote }}
{{- end }}
