terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
    google  = { source = "registry.terraform.io/hashicorp/google" }
  }
}

variable "azure" {
  type = object({ host = string, tenantID = string, clientID = string, clientSecret = string })
}

variable "gcp" {
  type = object({ endpoint = string, token = string })
}

locals {
  subscription = "00000000-0000-0000-0000-000000000000"
}

provider "azurerm" {
  metadata_host                   = var.azure.host
  subscription_id                 = local.subscription
  tenant_id                       = var.azure.tenantID
  client_id                       = var.azure.clientID
  client_secret                   = var.azure.clientSecret
  use_cli                         = false
  use_msi                         = false
  resource_provider_registrations = "none"
  features {}
}

provider "google" {
  project                 = "shop-project"
  access_token            = var.gcp.token
  compute_custom_endpoint = "${var.gcp.endpoint}/compute/v1/"
}

# Stands for the networks and all else that stays in Terraform.
resource "terraform_data" "network" {
  input = "/subscriptions/${local.subscription}/resourceGroups/shop/providers/Microsoft.Network/virtualNetworks/main"
}
