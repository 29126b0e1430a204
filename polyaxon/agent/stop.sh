# Stops a job so that its trainer can save:  sh stop.sh LEADER [SECONDS]
#
# The job is LEADER's session and all that descends from it, less the caller. SIGTERM goes first to its savers, the
# topmost programs that handle it. All else gets it once they have ended. The script returns when nothing is left, or
# with 137 after SECONDS; killing is up to the caller. It is a shell script because an image may have no Python.

leader=$1 seconds=${2:-}
told=, # processes that are handling the signal; what they start is theirs to end
newline='
'
INT=2 QUIT=4 TERM=16384 VTALRM=33554432 # bits of a signal mask
trap '' TERM HUP
set -f

main() {
  read_clock
  deadline=${seconds:+$((now + seconds * 100))}
  pause=0.02
  while list_processes; [ -n "$tops" ]; do
    savers='' trappers='' blockers='' paused='' watchers='' chains='' rest=''
    for top in $tops; do visit "$top" ,; done
    if [ -n "$chains" ]; then
      signal_savers
      wait_for_savers
      wait_for_readers
    else
      terminate $rest
      nap $pause
      pause=0.2
    fi
  done
}

# Sets `tops`, and for each process `children_PID`, `name_PID`, `ignored_PID`, `blocked_PID` and `handled_PID`.
list_processes() {
  for pid in ${listed:-}; do unset "children_$pid" "session_$pid"; done
  listed='' session='' tops=''
  set +f
  lines=$(cat /proc/[0-9]*/stat 2>/dev/null)
  set -f
  IFS=$newline
  for line in $lines; do
    IFS=' '
    set -- ${line##*) }
    pid=${line%% *} name=${line#*(}
    case $#:$1:$pid in ?:* | *:[ZX]:* | *:*:*[!0-9]* | *: | *:$$) continue ;; esac
    [ "$2" != $$ ] || continue
    listed="$listed $pid $2"
    [ "$pid" = $PPID ] || eval "children_$2=\"\${children_$2:-} $pid\" name_$pid=\${name%)*}"
    eval "ignored_$pid=${31} handled_$pid=${32} blocked_$pid=${30} session_$pid=$4"
    [ "$4" != "$leader" ] || [ "$pid" = $PPID ] || session="$session $pid:$2"
  done
  unset IFS
  [ "$leader" != $PPID ] || eval "tops=\${children_$leader:-}"
  for pair in $session; do
    parent=${pair#*:}
    eval "parents_session=\${session_$parent:-}"
    [ "$parents_session" = "$leader" ] || tops="$tops ${pair%:*}"
  done
}

# Sorts process $1 and its descendants into the lists of `main`. $2 names those above it, which wait for a saver.
visit() {
  case $told in *,$1,*) return ;; esac
  classify "$1"
  case $kind in
    saver) savers="$savers $1" chains="$chains $1$2" && return ;;
    trapper) trappers="$trappers $1" chains="$chains $1$2" ;;
    daemon) ;;
    *) rest="$rest $1" ;;
  esac
  set -- "$1" "$2" "$kind" "$chains" "$rest"
  eval "children=\${children_$1:-}"
  for child in $children; do
    case $3 in trapper | daemon) visit "$child" "$2" ;; *) visit "$child" "$2$1," ;; esac
  done
  case $3 in
    trapper) rest=$5 && find_blockers "$1" ;;
    shell) [ "$chains" = "$4" ] || paused="$paused $1" ;; # or it would go on to its next command
    watcher) [ "$chains" = "$4" ] || watchers="$watchers $1" ;;
  esac
}

classify() {
  eval "name=\$name_$1 handled=\$handled_$1 blocked=\$blocked_$1"
  find_program "$1"
  case $program in
    sh | bash | dash | ash | ksh | mksh | zsh)
      # For an EXIT trap bash handles every fatal signal, and would clean up under the trainer.
      if [ $((handled & (TERM | VTALRM))) = $TERM ]; then kind=trapper; else kind=shell; fi ;;
    # Launchers pass the signal to whole process groups, or kill a few seconds later. Watchers do so when a rank ends.
    torchrun | torch.distributed.run | torch.distributed.launch | accelerate | deepspeed.launcher.launch) kind=watcher ;;
    mpirun | mpirun.* | mpiexec | mpiexec.* | orterun | prterun | prte | horovodrun | deepspeed) kind=other ;;
    timeout | make | sudo | tini | dumb-init | uv | pixi | pdm | hatch | mamba | micromamba) kind=other ;;
    mpi_launcher.py | *polyaxon.tracking.*_results*) kind=other ;;
    # If one of these ended before mpirun, that would kill the ranks of every replica.
    hydra_pmi_proxy | orted | prted) kind=daemon ;;
    *) if [ $(((handled | blocked) & TERM)) = 0 ] || [ "$name" = pt_data_worker ]; then kind=other; else kind=saver; fi ;;
  esac
}

# Sets `program` to what process $1 runs: for Python, the script or the module.
find_program() {
  IFS=$newline
  set -- $(arguments_of "$1") ''
  unset IFS
  case ${1##*/} in [Pp]ython* | busybox)
    shift
    while [ "${1#-}" != "$1" ]; do shift; done ;;
  esac
  program=${1##*/}
}

# Shell $1 runs its trap only when its foreground command has ended. Unless that is a saver, it must end now.
find_blockers() {
  eval "children=\${children_$1:-} shell_ignores=\$ignored_$1"
  foreground=''
  for child in $children; do
    eval "ignored=\$ignored_$child" # `&` makes a command ignore SIGINT and SIGQUIT
    [ $((shell_ignores & INT)) != 0 ] || [ $((ignored & QUIT)) = 0 ] || continue
    case "$chains " in *" $child,"* | *,$child,*) return ;; esac
    if ! reads_a_pipe "$child" || [ "/proc/$child/fd/0" -ef "/proc/$1/fd/0" ]; then foreground="$foreground $child"; fi
  done
  add_blockers $foreground
}

add_blockers() {
  while [ $# -gt 0 ]; do
    blockers="$blockers $1"
    eval "add_blockers \${children_$1:-}"
    shift
  done
}

signal_savers() {
  send STOP $paused $watchers
  if [ -n "$trappers" ]; then
    # A trap may pass the signal on. While a saver is paused, that one and ours merge into one.
    send STOP $savers
    terminate $trappers $blockers
    [ -z "$savers" ] || nap 0.5
  fi
  terminate $savers
}

# A chain is a saver and those above it, which get the signal when no saver is left beneath them.
wait_for_savers() {
  lost_a_saver=,
  while [ -n "$chains" ]; do
    nap 0.1
    live='' freed=''
    for chain in $chains; do
      if is_alive "${chain%%,*}"; then live="$live $chain"; else freed="$freed${chain#*,}"; fi
    done
    chains=$live lost_a_saver=$lost_a_saver$freed ended='' serving=''
    IFS=,
    for pid in $freed; do
      case "$live" in *,$pid,*) continue ;; esac
      case "$ended " in *" $pid "*) ;; *) ended="$ended $pid" ;; esac
    done
    unset IFS
    terminate $ended
    # torchrun holds the ranks' store, so it runs in short turns for as long as all of them live.
    for pid in $watchers; do case $lost_a_saver in *,$pid,*) ;; *) serving="$serving $pid" ;; esac; done
    [ -z "$serving" ] || { send CONT $serving; nap 0.02; send STOP $serving; }
  done
}

# The likes of `tee` get two seconds to pass the last output on.
wait_for_readers() {
  naps=0
  for reader in $rest; do
    while [ $naps -lt 40 ] && reads_a_pipe "$reader"; do
      nap 0.05
      naps=$((naps + 1))
    done
  done
}

terminate() {
  send TERM "$@"
  send CONT "$@"
  for pid; do
    eval "handled=\$handled_$pid"
    [ $((handled & TERM)) = 0 ] || told=$told$pid,
  done
}

send() { [ $# = 1 ] || kill -s "$@" 2>/dev/null; }
arguments_of() { tr '\0' '\n' 2>/dev/null <"/proc/$1/cmdline"; }
reads_a_pipe() { [ -p "/proc/$1/fd/0" ]; }
is_alive() { read -r line <"/proc/$1/stat" && case ${line##*) } in [ZX]*) false ;; esac; } 2>/dev/null
read_clock() { read -r now _ </proc/uptime; now=${now%.*}${now#*.}; } # in hundredths of a second

nap() {
  sleep "$1" 2>/dev/null || sleep 1
  read_clock
  [ -z "$deadline" ] || [ "$now" -lt "$deadline" ] || exit 137
}

[ -e /proc/self/stat ] || . "${0%/*}/stop_with_ps.sh"
main
