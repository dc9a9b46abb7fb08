apiVersion: v2
name: bellows
description: A Kubernetes node autoscaler that takes the place, and the values, of the cluster-autoscaler chart
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.20.0-0"
