---
features:
  - |
    With the label ``upgrade_strategy=replace``, an upgrade replaces the masters and workers whose
    image or flavor is not the template's.
  - |
    With the label ``auto_healing_enabled=true``, a worker that stays NotReady is replaced. The
    operator must have set ``autoscaler_domain``.
  - |
    ``openstack coe ca rotate`` replaces a running cluster's CAs, its service account key and the
    key that encrypts its Secrets.
  - |
    With the label ``etcd_backup_url``, encrypted snapshots of etcd go to S3 or Swift. A resize of
    ``default-master`` recovers a cluster that has lost all its masters from there.
upgrade:
  - |
    ``auto_healing_enabled=true`` was ignored, and now takes effect for new clusters. An existing
    cluster that has the label starts healing only when an upgrade asks for it, as the manual's page
    on healing describes.
