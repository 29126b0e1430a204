# The first process of the helper's container. As process 1, Python would miss a SIGTERM that comes while it starts.

trap 'stopping=1; kill -TERM $! 2>/dev/null' TERM
python3 -m agent.helper "$@" &
[ -z "${stopping:-}" ] || kill -TERM $!
wait $!
status=$?
while kill -0 $! 2>/dev/null; do
  wait $!
  status=$?
done
# It dies of SIGTERM only while it has nothing to save.
[ $status = 143 ] || exit $status
