# Sourced before a script that must fail when any of its commands fails. spawners/strict_shell.py inserts the calls.

_polyaxon_status() { return $?; }
_polyaxon_trapped() { set -- $?; set +e; return "$1"; }
_polyaxon_pipefail() { if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi; }

# These two surround code that was not written for `set -e`, of which only the last status counts.
_polyaxon_relax() { _polyaxon_options=$-; set +e; }
_polyaxon_restore() {
  set -- $?
  case $_polyaxon_options in *e*) set -e ;; esac
  return "$1"
}

# Begins stage $1 of a pipeline, and leaves `$?` as it was. $2 says whether to watch for input that it leaves unread.
_polyaxon_stage() {
  set -- "$1" "$2" $?
  trap "_polyaxon_stage_ended \$? $1 $2" EXIT
  return "$3"
}

_polyaxon_stage_ended() {
  { set +ex; } 2>/dev/null
  if [ "$3" = 1 ]; then
    exec 6<&0
    _polyaxon_watch_input $(($2 - 1)) <&6 >/dev/null 2>&1 7>&- &
  fi
  echo "$2 $1" >&8
}

# Python exits with 1 after a broken pipe, as after any crash. So the pipe stays open until stage $1 writes to it again,
# and a moment longer: a failure before that is the stage's own.
_polyaxon_watch_input() {
  case $(LC_ALL=C dd bs=1 count=1 2>&1 >/dev/null) in 1+0*) sleep 0.5; echo "$1 cut" >&8 ;; esac
}

# Reads the reports of $1 stages. Its status is that of the first that failed; after `set +e`, that of the last.
_polyaxon_pipeline() {
  { set +x; } 2>/dev/null
  left=$1 cut=' ' failed=$(($1 + 1)) failure=0
  while [ $left -gt 0 ]; do
    IFS=' ' read -r stage status || return 1
    if [ "$status" = cut ]; then cut="$cut$stage "; continue; fi
    left=$((left - 1))
    if [ "$stage" != "$1" ]; then
      case $- in *e*) ;; *) continue ;; esac
      [ "$status" != 141 ] || continue
      case $cut in *" $stage "*) [ "$status" -gt 128 ] || continue ;; esac
    fi
    if [ "$status" != 0 ] && [ "$stage" -lt $failed ]; then failed=$stage failure=$status; fi
  done
  return "$failure"
}

_polyaxon_started() { _polyaxon_jobs="${_polyaxon_jobs:-}${BASHPID:-}:$! "; }

# Stands in for a bare `wait`, whose own status is always 0. A job that the script has killed did not fail.
_polyaxon_wait() {
  _polyaxon_failure=0
  while [ -n "${_polyaxon_jobs:-}" ]; do
    set -- "${_polyaxon_jobs%% *}"
    _polyaxon_jobs=${_polyaxon_jobs#* }
    [ "${1%:*}" = "${BASHPID:-}" ] || continue # a subshell cannot wait for its parent's jobs
    wait "${1#*:}" || case $?:${BASHPID:+bash} in
      130:* | 143:*) ! kill -0 "${1#*:}" 2>/dev/null || return 0 ;; # a trap has cut the wait short
      127:) ;;
      *) _polyaxon_failure=$? ;;
    esac
  done
  wait || return
  case $- in *e*) return $_polyaxon_failure ;; esac
}

command -v source >/dev/null || eval 'source() { . "$@"; }' # busybox would not even parse it
if [ -n "${BASH_VERSION:-}" ]; then shopt -s inherit_errexit 2>/dev/null; fi
set -e
