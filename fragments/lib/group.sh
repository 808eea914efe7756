# shellcheck shell=bash
# The Nodes of the node group that a job is about. For masters.

# group_nodes staying|leaving: one Node to a line. An index is never used twice, so a job that
# runs late takes no newer node for one that has left.
group_nodes() {
    kube GET /api/v1/nodes | jq --compact-output --arg which "$1" --argjson group "$(settings .group)" '.items[]
        | (.metadata.name | select(startswith($group.stem)) | ltrimstr($group.stem) | tonumber?) as $index
        | select($index < $group.next_index and any($group.members[]; . == $index) == ($which == "staying"))'
}

removed_node_names() { group_nodes leaving | jq --raw-output .metadata.name; }

# Dead Nodes of node groups that were deleted while no master could be told.
orphaned_node_names() {
    kube GET /api/v1/nodes | jq --raw-output --argjson group "$(settings .group)" '.items[]
        | select(any(.status.conditions[]?; .type == "Ready" and .status == "Unknown")) | .metadata
        | select(.name | test("-\($group.cluster)-.*-node-[0-9]+$"))
        | select(.labels["magnum.openstack.org/nodegroup"] | IN($group.group_names[]) | not) | .name'
}
