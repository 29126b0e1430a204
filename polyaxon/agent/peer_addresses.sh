# Sourced before a command: looks up the peers' IPs, and exports PREFIX_IPS and PREFIX_ADDRESSES for each role.
# POLYAXON_PEERS has a word for each role: PREFIX,host:port,host:port. The helper has already waited for every pod.
# It leaves the resolver's first search domain in `search_domain`.

# An image may have only some of these tools, and no Python.
look_up() {
  while read -r peer_ip name _; do # A pod's own name is here even before DNS has it.
    case $name in "$1".*) echo "$peer_ip" && return ;; esac
  done </etc/hosts
  getent hosts "$1" || nslookup -type=a "$1.$search_domain" | sed -n '/^Name:/,$s/^Address[ 0-9]*:[[:space:]]*//p'
} 2>/dev/null

ip_of() {
  case $1 in *[!0-9.]*) ;; *) echo "$1" && return ;; esac
  for _ in 1 2 3 4 5; do
    set -- "$1" $(look_up "$1")
    [ -z "${2:-}" ] || { echo "$2" && return; }
    sleep 1
  done
  echo "polyaxon: found no address for $1 with getent or nslookup, so the ${peer_role%%_*}_ variables have its name" >&2
  echo "$1"
}

search_domain=$(while read -r key first _; do [ "$key" != search ] || echo "$first"; done 2>/dev/null </etc/resolv.conf)
for peer_role in $POLYAXON_PEERS; do
  peer_ips='' peer_addresses=''
  for peer_address in $(IFS=, && set -- $peer_role && shift && echo "$@"); do
    peer_ip=$(ip_of "${peer_address%:*}")
    peer_ips=${peer_ips:+$peer_ips,}$peer_ip peer_addresses=${peer_addresses:+$peer_addresses,}$peer_ip:${peer_address##*:}
  done
  export "${peer_role%%,*}_IPS=$peer_ips" "${peer_role%%,*}_ADDRESSES=$peer_addresses"
done
