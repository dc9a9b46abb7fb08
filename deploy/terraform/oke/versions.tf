terraform {
  required_version = ">= 1.4"

  required_providers {
    oci = {
      source                = "oracle/oci"
      version               = ">= 8.2"
      configuration_aliases = [oci.home]
    }
    helm = {
      source  = "hashicorp/helm"
      version = ">= 3.1"
    }
    time = {
      source  = "hashicorp/time"
      version = ">= 0.9"
    }
  }
}
