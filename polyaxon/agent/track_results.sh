# Runs a script, and tracks the results that it prints:  sh track_results.sh SCRIPT FORMAT SOURCE FOLDER
# polyaxon.tracking.printed_results describes the other arguments.

shell=$(command -v bash || echo sh)
# Without site-packages and the current folder, so that no module of the user's hides ours or Python's.
relay='import sys; sys.path[:] = filter(None, sys.path); from polyaxon.tracking.printed_results import main; main(*sys.argv[1:])'
for python in python3 python; do
  if "$python" -S -c 'import sys; sys.exit(sys.version_info < (3, 7))' 2>/dev/null; then
    exec "$python" -S -c "$relay" "$2" "$3" "$4" "$shell" -c "$1"
  fi
done
echo "polyaxon: there is no Python 3.7 or later on the PATH, so results that this task reports to $3 are not collected"
exec "$shell" -c "$1"
