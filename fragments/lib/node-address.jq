# Reads a list of Nodes, and prints the address of the Node $name if it is allowed that address.
def address: first(.status.addresses[]? | select(.type == "InternalIP").address);
def number: split(".") | reduce .[] as $octet (0; . * 256 + ($octet | tonumber));
def in_range:
    ($range | split("/")) as [$first, $length]
    | number - ($first | number) | . >= 0 and . < pow(2; 32 - ($length | tonumber));

(.items[] | select(.metadata.name == $name) | address) as $claimed
| ($masters | index($name)) as $master
| select(
    if $master then $claimed == $known["MASTER_\($master)"]
    else ($claimed | in_range)
        and all($known[]; . != $claimed)
        # A Node that is not Ready may be a removed one, whose address has been given out again.
        and all(.items[] | select(.metadata.name != $name)
            | select(any(.status.conditions[]?; .type == "Ready" and .status == "True")) | address; . != $claimed)
    end)
| $claimed
