{{/* The container's environment, as a YAML list. */}}
{{- define "bellows.env" -}}
{{- $values := .Values -}}
{{- $fullname := include "bellows.fullname" . -}}
{{- $plain := dict -}}
{{- $secretKeys := dict -}}
{{- $region := tpl ($values.awsRegion | default "") . -}}
{{- if eq $values.cloudProvider "aws" -}}
  {{- if $region -}}
    {{- $plain = dict "AWS_REGION" $region -}}
    {{- if $values.awsAccessKeyID }}{{ $_ := set $secretKeys "AWS_ACCESS_KEY_ID" "AwsAccessKeyId" }}{{ end -}}
    {{- if $values.awsSecretAccessKey }}{{ $_ := set $secretKeys "AWS_SECRET_ACCESS_KEY" "AwsSecretAccessKey" }}{{ end -}}
  {{- end -}}
{{- else if eq $values.cloudProvider "azure" -}}
  {{- $plain = dict "AZURE_ENABLE_FORCE_DELETE" $values.azureEnableForceDelete "AZURE_ENABLE_VMSS_ETAG" $values.azureEnableVMSSEtag -}}
  {{- $secretKeys = dict "ARM_SUBSCRIPTION_ID" "SubscriptionID" "ARM_RESOURCE_GROUP" "ResourceGroup" "ARM_VM_TYPE" "VMType" -}}
  {{- if $values.azureUseWorkloadIdentityExtension -}}
    {{- $_ := set $plain "ARM_USE_WORKLOAD_IDENTITY_EXTENSION" true -}}
  {{- else if $values.azureUseManagedIdentityExtension -}}
    {{- $_ := set $plain "ARM_USE_MANAGED_IDENTITY_EXTENSION" true -}}
    {{- $_ := set $secretKeys "ARM_USER_ASSIGNED_IDENTITY_ID" "UserAssignedIdentityID" -}}
  {{- else -}}
    {{- $_ := merge $secretKeys (dict "ARM_TENANT_ID" "TenantID" "ARM_CLIENT_ID" "ClientID" "ARM_CLIENT_SECRET" "ClientSecret") -}}
  {{- end -}}
{{- end -}}

{{- /* One entry a name: the user's variables replace the chart's, and the API server refuses to apply a repeat. */ -}}
{{- $env := dict -}}
{{- range $name, $path := dict "POD_NAMESPACE" "metadata.namespace" "SERVICE_ACCOUNT" "spec.serviceAccountName" -}}
  {{- $_ := set $env $name (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" $path))) -}}
{{- end -}}
{{- range $name, $key := $secretKeys -}}
  {{- $source := dict "name" ($values.secretKeyRefNameOverride | default $fullname) "key" $key -}}
  {{- $_ := set $env $name (dict "valueFrom" (dict "secretKeyRef" $source)) -}}
{{- end -}}
{{- range list $plain $values.extraEnv -}}
  {{- range $name, $value := . }}{{ $_ := set $env $name (dict "value" (include "bellows.text" $value)) }}{{ end -}}
{{- end -}}
{{- range $setting, $kind := dict "extraEnvConfigMaps" "configMapKeyRef" "extraEnvSecrets" "secretKeyRef" -}}
  {{- range $name, $entry := index $values $setting -}}
    {{- $key := required (printf "%s.%s needs a key." $setting $name) $entry.key -}}
    {{- $_ := set $env $name (dict "valueFrom" (dict $kind (dict "name" ($entry.name | default $fullname) "key" $key))) -}}
  {{- end -}}
{{- end -}}

{{- /* Plain values come last, so that $(NAME) in them can refer to the others. */ -}}
{{- range $field := list "valueFrom" "value" -}}
{{- range $name, $entry := $env -}}
{{- if hasKey $entry $field }}{{ list (set $entry "name" $name) | toYaml | nindent 0 }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* A YAML map of the pod's `volumes` and the container's `mounts`. */}}
{{- define "bellows.storage" -}}
{{- $fullname := include "bellows.fullname" . -}}
{{- $history := include "bellows.history" . | fromYaml -}}
{{- $secrets := deepCopy (.Values.extraVolumeSecrets | default dict) -}}
{{- with .Values.clusterAPIKubeconfigSecret -}}
  {{- $_ := set $secrets "cluster-api-kubeconfig" (dict "name" . "mountPath" (dir $.Values.clusterAPIWorkloadKubeconfigPath)) -}}
{{- end -}}
volumes:
  {{- range $volume, $secret := $secrets }}
  - name: {{ quote $volume }}
    secret: {{- include "bellows.given" (dict "secretName" ($secret.name | default $fullname) "items" $secret.items) | nindent 6 }}
  {{- end }}
  {{- if .Values.policy }}
  - name: bellows-policy
    configMap:
      name: {{ $fullname }}-policy
  {{- end }}
  {{- if .Values.externalGrpc }}
  - name: bellows-grpc
    configMap:
      name: {{ $fullname }}-grpc
  {{- end }}
  {{- if .Values.schedulerConfig }}
  - name: bellows-scheduler
    configMap:
      name: {{ $fullname }}-scheduler
  {{- end }}
  {{- with $history }}{{ list .volume | toYaml | nindent 2 }}{{ end }}
  {{- with .Values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
mounts:
  {{- range $volume, $secret := $secrets }}
  - name: {{ quote $volume }}
    mountPath: {{ required (printf "extraVolumeSecrets.%s needs a mountPath." $volume) $secret.mountPath | quote }}
    readOnly: true
  {{- end }}
  {{- if .Values.policy }}
  {{- /* The whole directory: the kubelet never updates a file that is mounted by subPath. */}}
  - name: bellows-policy
    mountPath: /etc/bellows
    readOnly: true
  {{- end }}
  {{- if .Values.externalGrpc }}
  - name: bellows-grpc
    mountPath: /etc/bellows-grpc
    readOnly: true
  {{- end }}
  {{- if .Values.schedulerConfig }}
  - name: bellows-scheduler
    mountPath: /etc/bellows-scheduler
    readOnly: true
  {{- end }}
  {{- with $history }}
  - name: {{ .volume.name }}
    mountPath: {{ .path }}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}
