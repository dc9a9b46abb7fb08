{{- if .Values.vpa.enabled -}}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {{- include "bellows.metadata" . | nindent 2 }}
spec:
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "bellows.fullname" . | quote }}
  updatePolicy:
    updateMode: {{ quote .Values.vpa.updateMode }}
  recommenders:
    - name: {{ .Values.vpa.recommender | default "default" | quote }}
  resourcePolicy:
    containerPolicies:
      {{- list (merge (dict "containerName" (include "bellows.name" .)) (.Values.vpa.containerPolicy | default dict)) | toYaml | nindent 6 }}
{{- end }}
