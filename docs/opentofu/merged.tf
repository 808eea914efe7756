resource "openstack_containerinfra_cluster_v1" "merged" {
  name                = "merged"
  cluster_template_id = openstack_containerinfra_clustertemplate_v1.k8s[var.kube_tag].id
  node_count          = var.node_count
  labels              = { etcd_snapshot_hours = "12" }
  merge_labels        = true

  lifecycle {
    ignore_changes = [labels["kube_tag"]]
  }
}
