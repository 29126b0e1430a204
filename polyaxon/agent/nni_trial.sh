# Runs the script $1 as a trial of NNI. $2 and $3 name the metrics for its final and its intermediate results.

NNI_SYS_DIR=$(mktemp -d) || exit
export NNI_SYS_DIR NNI_TRIAL_JOB_ID="$POLYAXON_EXPERIMENT_ID"
printf '{"parameter_id": %s, "parameter_source": "algorithm", "parameter_index": 0, "parameters": %s}\n' \
  "$NNI_TRIAL_SEQ_ID" "$POLYAXON_NNI_PARAMETERS" >"$NNI_SYS_DIR/parameter.cfg" || exit

shell=$(command -v bash || echo sh)
# Without site-packages and the current folder, so that no module of the user's hides ours or Python's.
relay='import sys; sys.path[:] = filter(None, sys.path); from polyaxon.tracking.nni_results import main; main(*sys.argv[1:])'
for python in python3 python; do
  if "$python" -S -c 'import sys; sys.exit(sys.version_info < (3, 7))' 2>/dev/null; then
    exec "$python" -S -c "$relay" "$2" "$3" "$shell" -c "$1"
  fi
done
echo "polyaxon: there is no Python 3.7 or later on the PATH, so results that this task reports to NNI are not collected"
exec "$shell" -c "$1"
