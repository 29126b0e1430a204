# Replaces the functions of stop.sh that read /proc, which macOS lacks.
# Its ps does not say who handles a signal, so any program but a shell or a common filter is taken to.

list_processes() {
  for pid in ${listed:-}; do unset "children_$pid"; done
  listed='' tops=''
  while read -r pid parent group state name; do
    case $state:$pid in Z* | *:$$) continue ;; esac
    case ${name##*/} in
      sh | bash | dash | zsh | tee | cat | grep | sed | awk | tr | cut | ts | gzip) handled=0 ;;
      *) handled=$TERM ;;
    esac
    listed="$listed $parent"
    eval "children_$parent=\"\${children_$parent:-} $pid\" name_$pid='' handled_$pid=$handled blocked_$pid=0"
    case $leader in
      $PPID) [ "$parent" != "$leader" ] || tops="$tops $pid" ;;
      *) [ "$pid" != "$leader" ] && [ "$group:$parent" != "$leader:1" ] || tops="$tops $pid" ;;
    esac
  done <<END
$(ps -A -o pid= -o ppid= -o pgid= -o state= -o comm=)
END
}

arguments_of() { ps -o args= -p "$1" | tr ' ' '\n'; }
is_alive() { case $(ps -o state= -p "$1") in '' | *Z*) false ;; esac; }
reads_a_pipe() { is_alive "$1"; }
read_clock() { now=$(date +%s)00; }
