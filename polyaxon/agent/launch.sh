# The first process of a pod's main container. Runs the script $1, with the other arguments as its own.

# stop.sh tells a script's background jobs by their ignoring SIGINT, so the script must not. Only bash can start it so.
shell=$(command -v bash || echo sh)
[ "$shell" = sh ] || [ -n "${BASH_VERSION:-}" ] || exec "$shell" --posix "$0" "$@"

# One stream keeps the lines in order. The first line tells the collector that none was rotated away before it.
exec 2>&1
echo "polyaxon: the log begins"

MESSAGE=/dev/termination-log
nap() { sleep "${1:-0.05}" 2>/dev/null || sleep 1; }

# The kernel sends process 1 no signal that it has no handler for, and a shell passes none on.
# The termination message tells the platform of a stop that it did not ask for, whatever the exit code.
trap 'trap "" TERM; stopping=1; [ ! -w $MESSAGE ] || echo "polyaxon: got SIGTERM" >>$MESSAGE' TERM

if [ -n "${POLYAXON_HELPER_FOLDER:-}" ]; then
  : >"$POLYAXON_HELPER_FOLDER/user" # its owner is whom the helper gives the code to
  naps=0
  until [ -p "$POLYAXON_HELPER_FOLDER/ready" ]; do
    [ -z "${stopping:-}" ] || exit 143
    [ ! -e "$POLYAXON_HELPER_FOLDER/failed" ] || exit 1
    # Each nap is a process. The first pods of a large gang would take the CPU from those that they wait for.
    naps=$((naps + 1))
    if [ $naps -le 20 ]; then nap; elif [ $naps -le 40 ]; then nap 0.25; else nap 1; fi
  done
  # The helper stays until this is closed, which happens however this process ends.
  exec 9<>"$POLYAXON_HELPER_FOLDER/ready"
  echo >&9
  export POLYAXON_GANG_SECRET="${POLYAXON_GANG_SECRET:-$(cat "$POLYAXON_HELPER_FOLDER/secret" 2>/dev/null)}"
fi

[ -z "${stopping:-}" ] || exit 143
script=$1
shift
(trap - INT QUIT; exec "$shell" -c "$script" "$shell" "$@") 9>&- &
command=$!
[ -n "${stopping:-}" ] || wait $command 2>/dev/null
status=$?

if [ -n "${stopping:-}" ]; then
  # The pod's own grace period is longer where the helper needs time to save the outputs.
  /bin/sh "${0%/*}/stop.sh" $$ "$POLYAXON_GRACE_PERIOD" 9>&- || exit 137
  wait $command 2>/dev/null
  status=$?
  [ $status != 0 ] || [ -w $MESSAGE ] || status=143 # a template has moved the message
fi
exit $status
