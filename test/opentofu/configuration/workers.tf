resource "azurerm_linux_virtual_machine_scale_set" "workers" {
  name                = "shop-workers"
  resource_group_name = "shop"
  location            = "westeurope"
  sku                 = "Standard_D2s_v5"
  instances           = 2
  zones               = ["1", "2"]
  admin_username      = "operator"
  custom_data         = base64encode("#cloud-config\nhostname_from: azure\n")
  tags                = { team = "shop" }

  admin_ssh_key {
    username   = "operator"
    public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFtbWus8GlU4peCeX4jDwGSxtCy49yNGPM6n985viv/U"
  }

  source_image_reference {
    publisher = "Canonical"
    offer     = "ubuntu-24_04-lts"
    sku       = "server"
    version   = "latest"
  }

  os_disk {
    caching              = "ReadWrite"
    storage_account_type = "StandardSSD_LRS"
  }

  data_disk {
    lun                  = 0
    disk_size_gb         = 100
    caching              = "None"
    storage_account_type = "Premium_LRS"
  }

  extension {
    name                 = "health"
    publisher            = "Microsoft.ManagedServices"
    type                 = "ApplicationHealthLinux"
    type_handler_version = "1.0"
    settings             = jsonencode({ protocol = "tcp", port = 10250 })
  }

  network_interface {
    name    = "front"
    primary = true

    ip_configuration {
      name      = "inside"
      primary   = true
      subnet_id = "${terraform_data.network.input}/subnets/workers"
    }
  }
}

resource "azurerm_monitor_autoscale_setting" "workers" {
  name                = "shop-fixed"
  resource_group_name = "shop"
  location            = "westeurope"
  target_resource_id  = azurerm_linux_virtual_machine_scale_set.workers.id

  profile {
    name = "always"

    capacity {
      minimum = 2
      default = 2
      maximum = 2
    }
  }
}

module "gcp" {
  source = "./gcp"
}
