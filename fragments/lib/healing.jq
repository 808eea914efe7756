# Decides which worker to replace, given $now and $delay in seconds.
# Reads an array: the list of Nodes, the healer's ConfigMap, and then Magnum's cluster and its list of node
# groups if they have been fetched. Prints an object with `history` and at most one of these:
#   status      the sentence that says why no worker is replaced
#   ask_magnum  true if the decision needs Magnum's answers
#   heal        the Node to replace and its node group, which are also the last entry of `history`

# Times are compared as text, because jq 1.6 parses them wrongly in a time zone with summer time.
def ago($seconds): $now - $seconds | todate;

# The Nodes of one node group have names that differ only in their index.
def stem: sub("[0-9]+$"; "");

# A master has the first label from the start, and Magnum gives that role to no other node group.
def is_master:
    .metadata.labels | .["magnum.openstack.org/role"] == "master" or .["node-role.kubernetes.io/control-plane"];

def worker:
    (.status.conditions // [] | map(select(.type == "Ready"))[0]) as $ready
    | .metadata
    | {
        name, uid,
        created: .creationTimestamp,
        is_ready: ($ready.status == "True"),
        since: ($ready.lastTransitionTime // .creationTimestamp),
        is_exempt: (.labels["k8s-containerized/healing"] == "off"),
        group_label: .labels["magnum.openstack.org/nodegroup"]
    };

# Reads a history entry, and prints the name of the Node that replaced its Node, or null.
def replacement($workers):
    .at as $at | (.node | stem) as $stem
    | $workers | map(select(.created > $at and (.name | stem) == $stem)) | min_by([.created, .name]).name;

# Reads a worker that is not Ready, and prints why it is left alone, or null.
def obstacle($history; $replacements):
    if .is_exempt then "it has the label k8s-containerized/healing=off"
    elif .name | IN($history[].node) then "its replacement was already requested in the last 24 hours"
    elif .name | IN($replacements[]) then "it is itself a replacement from the last 24 hours"
    elif .since > ago($delay) then "the delay of \($delay) seconds has not passed"
    else null end;

def left_alone($why): {status: "Worker \(.name) is not Ready, but is not replaced because \($why)."};

# Reads a worker, and prints its node group if it has one. The patterns follow spec/names.py.
def node_group($cluster; $groups):
    . as $worker
    | $groups | map(select(.role != "master")
        | (if .is_default then "" else "-.+-\(.uuid[:4])" end) as $own
        | select($worker.name | test("-\($cluster.uuid[:8])\($own)-node-[0-9]+$"; "i")))
    # Two UUIDs may start alike. The label does not decide alone, because it may be a shortened name.
    | if length > 1 then map(select(.name == $worker.group_label)) else . end
    | .[0] // empty;

# Reads the candidates, and picks the first one that Magnum can replace.
def choose($cluster; $groups; $history):
    ($groups | map(select(.status // "" | endswith("_IN_PROGRESS")))[0]) as $busy
    | if $cluster.status | IN("CREATE_COMPLETE", "UPDATE_COMPLETE") | not then
        .[0] | left_alone("the cluster's status is \($cluster.status)")
    elif $busy then .[0] | left_alone("the status of node group \($busy.name) is \($busy.status)")
    else
        first(.[] | node_group($cluster; $groups) as $group | {
            heal: {name, uid, group: ($group | {uuid, node_count})},
            history: ($history + [{node: .name, group: $group.name, at: ago(0)}])
        }) // (.[0] | left_alone("it is in none of the cluster's node groups"))
    end;

. as [$nodes, $state, $cluster, $listed]
| ($state.data.history // "[]" | fromjson | map(select(.at > ago(24 * 3600)))) as $history
| [$nodes.items[] | select(is_master | not) | worker] as $workers
| ($history | map(replacement($workers))) as $replacements
# Exempt workers come last, so that one that stays down does not hide the others from the status.
| ($workers | map(select(.is_ready | not) | .obstacle = obstacle($history; $replacements))
    | sort_by([.is_exempt, .since, .name])) as $down
| ($down | map(select(.obstacle | not))) as $candidates
| ([1, ($workers | length * 2 / 5 | floor)] | max) as $limit
| {$history} + (
    # Magnum's status lags behind a request.
    if any($history[]; .at > ago(120)) then {}
    elif $down == [] then {status: "No worker needs healing."}
    elif ($down | length) == ($workers | length) then {status: "Healing is paused because no worker is Ready."}
    elif ($down | length) > $limit then
        {status: "Healing is paused because \($down | length) of \($workers | length) workers are not Ready, and the limit is \($limit)."}
    elif $candidates == [] then $down[0] | left_alone(.obstacle)
    elif $cluster == null then {ask_magnum: true}
    else $candidates | choose($cluster; $listed.nodegroups; $history)
    end)
