{{- $values := .Values -}}
{{- $data := dict -}}
{{- if eq $values.cloudProvider "azure" -}}
  {{- range list "ClientID" "ClientSecret" "ResourceGroup" "SubscriptionID" "TenantID" "UserAssignedIdentityID" "VMType" -}}
    {{- $_ := set $data . (get $values (print "azure" .)) -}}
  {{- end -}}
{{- else if and (eq $values.cloudProvider "aws") $values.awsAccessKeyID $values.awsSecretAccessKey -}}
  {{- $data = dict "AwsAccessKeyId" $values.awsAccessKeyID "AwsSecretAccessKey" $values.awsSecretAccessKey -}}
{{- end -}}
{{- if and $data (not $values.secretKeyRefNameOverride) -}}
apiVersion: v1
kind: Secret
metadata: {{- include "bellows.metadata" . | nindent 2 }}
data:
  {{- range $key, $value := $data }}
  {{ $key }}: {{ include "bellows.text" $value | b64enc | quote }}
  {{- end }}
{{- end }}
