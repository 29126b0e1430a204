# The first process of a pod's main container. Runs the script $1, with the other arguments as its own.

# One stream keeps the lines in order. The first line tells the collector that none was rotated away before it.
exec 2>&1
echo "polyaxon: the log begins"

nap() { sleep "${1:-0.05}" 2>/dev/null || sleep 1; }
read_clock() { read -r now _ </proc/uptime; now=${now%.*}${now#*.}; } # in hundredths of a second

# The kernel sends process 1 no signal that it has no handler for, and a shell passes none on.
if [ $$ = 1 ]; then everyone=-1; else everyone=0; fi
trap 'trap "" TERM; stopping=1; kill -TERM $everyone 2>/dev/null' TERM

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
shell=$(command -v bash || echo sh) script=$1
shift
"$shell" -c "$script" "$shell" "$@" 9>&- &
command=$!
wait $command 2>/dev/null
status=$?

if [ -n "${stopping:-}" ]; then
  # Its children may still be saving a checkpoint, and they die when this process ends.
  if [ $$ = 1 ]; then awaited=-1; else awaited=$command; fi
  # The pod's own grace period is longer where the helper needs time to save the outputs.
  read_clock
  deadline=$((now + POLYAXON_GRACE_PERIOD * 100))
  while kill -0 $awaited 2>/dev/null; do
    read_clock
    [ $now -lt $deadline ] || exit 137
    nap
  done
  wait $command 2>/dev/null
  status=$?
fi
exit $status
