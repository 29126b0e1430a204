# Sourced before a task of NNI's FrameworkController service: sets the FC_ and FB_ variables that only the job can know.
# POLYAXON_BARRIER has a word for each role: FB_ROLE,host:port,host:port. The helper has already waited for every pod.

# An image may have only some of these tools, and no Python.
look_up() {
  while read -r fb_ip name _; do # A pod's own name is here even before DNS has it.
    case $name in "$1".*) echo "$fb_ip" && return ;; esac
  done </etc/hosts
  getent hosts "$1" || nslookup -type=a "$1.$fb_domain" | sed -n '/^Name:/,$s/^Address[ 0-9]*:[[:space:]]*//p'
} 2>/dev/null

ip_of() {
  case $1 in *[!0-9.]*) ;; *) echo "$1" && return ;; esac
  for _ in 1 2 3 4 5; do
    set -- "$1" $(look_up "$1")
    [ -z "${2:-}" ] || { echo "$2" && return; }
    sleep 1
  done
  echo "polyaxon: found no address for $1 with getent or nslookup, so the FB_ variables have its name" >&2
  echo "$1"
}

fb_domain=$(while read -r key first _; do [ "$key" != search ] || echo "$first"; done 2>/dev/null </etc/resolv.conf)
for fb_role in $POLYAXON_BARRIER; do
  fb_ips='' fb_addresses=''
  for fb_peer in $(IFS=, && set -- $fb_role && shift && echo "$@"); do
    fb_ip=$(ip_of "${fb_peer%:*}")
    fb_ips=${fb_ips:+$fb_ips,}$fb_ip fb_addresses=${fb_addresses:+$fb_addresses,}$fb_ip:${fb_peer##*:}
  done
  export "${fb_role%%,*}_IPS=$fb_ips" "${fb_role%%,*}_ADDRESSES=$fb_addresses"
done

export FC_FRAMEWORK_NAMESPACE="${FC_FRAMEWORK_NAMESPACE:-${fb_domain%%.*}}"
export FC_FRAMEWORK_NAME="nni-$POLYAXON_EXPERIMENT_ID" FC_FRAMEWORK_UID="$POLYAXON_EXPERIMENT_UUID"
export FC_FRAMEWORK_ATTEMPT_ID=$((POLYAXON_ATTEMPT - 1))
export FC_FRAMEWORK_ATTEMPT_INSTANCE_UID="${FC_FRAMEWORK_ATTEMPT_ID}_$FC_FRAMEWORK_UID"
export FC_TASK_ATTEMPT_INSTANCE_UID="${FC_FRAMEWORK_ATTEMPT_INSTANCE_UID}_$FC_POD_NAME"
