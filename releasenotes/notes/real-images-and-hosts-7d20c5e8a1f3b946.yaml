---
fixes:
  - |
    kube-proxy and flannel run from their upstream images, whose iptables wrappers could not work on
    a read-only root. Before this fix, no cluster with the default images could start.
  - |
    Nodes work with containerd 2.2.0 and 2.2.1 and with CNI plugins 0.9.1, which Ubuntu ships. On
    containerd 2 they pull only their own platform.
  - |
    A hostPath, a subPath or a local volume works at any path of the host, and on a raw disk.
  - |
    A slow master, or an outage of a registry or of Heat, no longer fails a create before the
    cluster's timeout. ``status_reason`` names the root cause. A node's API proxy no longer
    disconnects from a cluster's only master when that master is slow. With several masters, the
    proxy still closes its connections to a master that fails its checks, but it accepts new
    connections even when no master is healthy.
  - |
    Pods may open 1,048,576 files. Nodes raise the inotify limits and size the connection tracking
    table.
  - |
    A node label such as ``report_by=ops`` no longer breaks the masters' jobs.
  - |
    A new cluster with several masters is refused if a label has ``--leader-elect=false``. An
    upgrade warns of that flag.
security:
  - |
    kubelet does not start until the metadata service is blocked.
upgrade:
  - |
    If the mirror lacks the default tag of hardened-cni-plugins, a Fedora CoreOS node pulls the
    former default, ``v1.9.1-build20260819``. So an existing cluster can be resized with its old
    mirror.
  - |
    The nodes of an existing cluster get these fixes at its next upgrade, which may keep its
    ``kube_tag``. That upgrade restarts containerd, but not the pods.
  - |
    kubelet now runs the host's mount helpers, as under kubeadm. For NFS volumes, install
    ``nfs-common`` in the host image before you upgrade. A kubelet image needs ``sh``, ``readlink``
    and ``nsenter``, which the default image and the default base of ``images build`` have.
