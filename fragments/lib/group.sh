# shellcheck shell=bash
# Lists the Nodes of a job's node group. Only masters use this library.

# group_nodes staying|leaving: prints one Node on each line. An index is never reused, so a job that runs
# late cannot mistake a newer node for a removed one.
group_nodes() {
    kube GET /api/v1/nodes | jq --compact-output --arg which "$1" --argjson group "$(settings .group)" '.items[]
        | (.metadata.name | select(startswith($group.stem)) | ltrimstr($group.stem) | tonumber?) as $index
        | select($index < $group.next_index and any($group.members[]; . == $index) == ($which == "staying"))'
}

removed_node_names() { group_nodes leaving | jq --raw-output .metadata.name; }

# Prints the dead Nodes of node groups that were deleted while no master was up.
orphaned_node_names() {
    kube GET /api/v1/nodes | jq --raw-output --argjson group "$(settings .group)" '.items[]
        | select(any(.status.conditions[]?; .type == "Ready" and .status == "Unknown")) | .metadata
        | select(.name | test("-\($group.cluster)-.*-node-[0-9]+$"))
        | select(.labels["magnum.openstack.org/nodegroup"] | IN($group.group_names[]) | not) | .name'
}
