terraform {
  required_providers {
    openstack = {
      source  = "terraform-provider-openstack/openstack"
      version = "~> 3.2"
    }
  }
}

variable "image" {
  default = "node"
}

variable "kube_tag" {
  default = "v1.33.4"
}

variable "node_count" {
  default = 1
}

variable "batch_node_count" {
  default = 1
}

# One template for each Kubernetes version. Magnum refuses to change a template that is in use.
resource "openstack_containerinfra_clustertemplate_v1" "k8s" {
  for_each = toset(["v1.33.4", "v1.34.3"])

  name                = "k8s-${each.key}"
  coe                 = "kubernetes"
  image               = var.image
  flavor              = "m1.small"
  master_flavor       = "m1.small"
  external_network_id = "public"
  network_driver      = "flannel"
  floating_ip_enabled = true
  labels              = { kube_tag = each.key }
}

resource "openstack_containerinfra_cluster_v1" "demo" {
  name                = "demo"
  cluster_template_id = openstack_containerinfra_clustertemplate_v1.k8s[var.kube_tag].id
  node_count          = var.node_count
  labels              = { etcd_snapshot_hours = "12" }
}

resource "openstack_containerinfra_nodegroup_v1" "batch" {
  name         = "batch"
  cluster_id   = openstack_containerinfra_cluster_v1.demo.id
  node_count   = var.batch_node_count
  labels       = { node_drain_timeout = "600" }
  merge_labels = true
}
