terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

resource "google_compute_instance_template" "workers" {
  name_prefix  = "batch-workers-"
  region       = "europe-west4"
  machine_type = "e2-standard-2"
  tags         = ["batch"]
  labels       = { team = "batch" }
  metadata     = { user-data = "#cloud-config\nhostname_from: gcp\n" }

  disk {
    boot         = true
    source_image = "projects/shop-project/global/images/family/worker"
    disk_size_gb = 40
  }

  disk {
    device_name  = "scratch"
    disk_type    = "pd-ssd"
    disk_size_gb = 200
  }

  network_interface {
    subnetwork = "projects/shop-project/regions/europe-west4/subnetworks/workers"
  }
}

resource "google_compute_instance_group_manager" "workers" {
  name               = "batch-workers"
  zone               = "europe-west4-a"
  base_instance_name = "batch"
  target_size        = 2

  version {
    instance_template = google_compute_instance_template.workers.id
  }

  named_port {
    name = "ingress"
    port = 30080
  }
}
