# The first rule that matches a request applies.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # The bodies of these hold secrets.
  - level: Metadata
    resources:
      - resources: [secrets, configmaps, serviceaccounts/token]
      - {group: authentication.k8s.io, resources: [tokenreviews]}
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*, /version, /openapi*, /api, /apis]
  - level: None
    resources: [{resources: [events]}, {group: events.k8s.io}]
  # A command in a pod is logged whoever runs it.
  - level: Metadata
    resources: [{resources: [pods/exec, pods/attach, pods/portforward, pods/proxy, nodes/proxy]}]
  # The routine work of the cluster's own services.
  - level: None
    userGroups: [system:nodes, "system:serviceaccounts:kube-system"]
    verbs: [get, list, watch]
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler]
    verbs: [get, list, watch]
  - level: None
    verbs: [get, update]
    resources: [{group: coordination.k8s.io, resources: [leases]}]
  - level: Request
    verbs: [create, update, patch, delete, deletecollection]
    resources: [{group: rbac.authorization.k8s.io}, {group: admissionregistration.k8s.io}]
  - level: Metadata
