# Sourced before a script that must fail when any of its commands fails. spawners/strict_shell.py inserts the calls.

_polyaxon_status() { return $?; }
_polyaxon_trapped() { set -- $?; set +e; return "$1"; }
_polyaxon_pipefail() { if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi; }
_polyaxon_fail() { case $- in *e*) exit "$1" ;; esac; return "$1"; }

# These follow a test before `&&` that has failed, and tell its "no" from a failure.
_polyaxon_unless_false() { set -- $? "$*"; [ "$2" = false ] || _polyaxon_fail "$1"; return "$1"; }
_polyaxon_unless_no() { set -- $?; [ "$1" = $_polyaxon_no ] || _polyaxon_fail "$1" || return; return 1; }
_polyaxon_no=254

# The first ends a `$(...)` that lists a loop's items, and the second begins each turn of that loop.
_polyaxon_listed() { case $1:$- in 0:*) ;; *e*) echo "${IFS%"${IFS#?}"}_polyaxon_failed=$1" ;; esac; }
_polyaxon_item() { case $1 in *_polyaxon_failed=*) exit "${1##*=}" ;; esac; }

# These two surround code that was not written for `set -e`, of which only the last status counts.
_polyaxon_relax() { _polyaxon_options=$-; set +e; }
_polyaxon_restore() {
  set -- $?
  case $_polyaxon_options in *e*) set -e ;; esac
  return "$1"
}

# Begins a pipeline. It redirects with `exec`, since busybox undoes any other redirection before an EXIT trap.
_polyaxon_begin() {
  set -- $?
  command set +o pipefail 2>/dev/null || :
  exec 8>&1 >&7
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
# With $2 the last stage is a test.
_polyaxon_pipeline() {
  { set +x; } 2>/dev/null
  all_count=''
  case $- in *e*) all_count=1 ;; *) case $(set +o) in *'-o pipefail'*) all_count=1 ;; esac ;; esac
  left=$1 cut=' ' failed=$(($1 + 1)) failure=0
  while [ $left -gt 0 ]; do
    IFS=' ' read -r stage status || return 1
    if [ "$status" = cut ]; then cut="$cut$stage "; continue; fi
    left=$((left - 1))
    if [ "$stage" != "$1" ]; then
      if [ -z "$all_count" ] || [ "$status" = 141 ]; then continue; fi
      case $cut in *" $stage "*) [ "$status" -gt 128 ] || continue ;; esac
    elif [ -n "${2:-}" ] && [ "$status" != 0 ]; then
      status=$_polyaxon_no
    fi
    if [ "$status" != 0 ] && [ "$stage" -lt $failed ]; then failed=$stage failure=$status; fi
  done
  return "$failure"
}

_polyaxon_started() { _polyaxon_jobs="${_polyaxon_jobs:-}${BASHPID:-}:$! "; }

_polyaxon_forget() {
  for _polyaxon_job; do
    case ${_polyaxon_jobs:-} in *":$_polyaxon_job "*)
      _polyaxon_jobs="${_polyaxon_jobs%%:"$_polyaxon_job" *}:- ${_polyaxon_jobs#*:"$_polyaxon_job" }" ;;
    esac
  done
}

# A job that the script has killed did not fail, and neither does a `kill` that finds nothing left to end.
kill() {
  case ${1:-} in -0 | -l) command kill "$@"; return ;; esac
  _polyaxon_forget "$@"
  command kill "$@" || case $- in *e*) ;; *) return 1 ;; esac
}

# Stands in for `wait`, whose own status is always 0 when it names no job.
_polyaxon_wait() {
  if [ $# -gt 0 ]; then _polyaxon_forget "$@"; wait "$@"; return; fi
  _polyaxon_failure=0
  while [ -n "${_polyaxon_jobs:-}" ]; do
    set -- "${_polyaxon_jobs%% *}"
    _polyaxon_jobs=${_polyaxon_jobs#* }
    [ "${1#*:}" != - ] || continue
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
