# Keeps our start-up folder on the PYTHONPATH of a job whose own scripts replace that variable. It is sourced.
# Without it a framework's hooks are lost, and Lightning, for one, waits for processes that nobody starts.
# Python reads no other variable that could load them. So its programs get shims on the PATH, and bash a trap.

# Says whether the folder $1 has a script that replaces or ignores PYTHONPATH, or whether another argument names one.
_polyaxon_replaces_path() (
  code=$1
  shift
  {
    [ -z "$code" ] || find "$code/" -xdev -maxdepth 4 -type f -size -400 \( -name '*.sh' -o -name '*.bash' \
      -o -name '*.env' -o -name '.env*' -o -name '*.sbatch' -o -name '*.slurm' -o -name Makefile \) \
      -exec grep -ahE 'PYTHONPATH|python' {} +
    for word; do [ ! -f "$word" ] || find "$word" -follow -size -400 -exec grep -ahE 'PYTHONPATH|python' {} +; done
  } 2>/dev/null | tr -d '\000' |
    grep -E '(^|[^A-Z_])PYTHONPATH *:?=|unset +PYTHONPATH|python[0-9.]*( +-[A-Za-z]+)* +-[A-Za-z]*[IE][A-Za-z]* ' |
    grep -qvE '^[[:space:]]*#|[$][{(]?PYTHONPATH'
) 2>/dev/null

# Makes the shims in a new folder within $2. $1 is the folder of this file.
_polyaxon_keep_startup() {
  [ -d "$2" ] || mkdir -m 700 "$2" 2>/dev/null
  # The path is the same in every pod, since mpirun may pass it from one to another.
  _polyaxon_shims=$2/polyaxon-shims
  mkdir -m 700 "$_polyaxon_shims" 2>/dev/null ||
    _polyaxon_shims=$(mktemp -d "$_polyaxon_shims.XXXXXX" 2>/dev/null) || return 0
  _polyaxon_startup=$1/startup
  _polyaxon_write_shims "$1" || return 0
  export PATH="$_polyaxon_shims:$PATH" BASH_ENV="$_polyaxon_shims/.bash_env"
  [ -z "${BASH_VERSION:-}" ] || _polyaxon_trap_commands
}

_polyaxon_write_shims() (
  quote() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
  # The values are written out, since a program may pass on its PATH and nothing else.
  begin="_polyaxon_shims=$(quote "$_polyaxon_shims") _polyaxon_startup=$(quote "$_polyaxon_startup")
_polyaxon_bash_env=$(quote "${BASH_ENV:-}"); . $(quote "$1/keep_startup.sh")"
  printf '%s\n' "$begin" '[ ! -r "$_polyaxon_bash_env" ] || . "$_polyaxon_bash_env"' _polyaxon_trap_commands \
    >"$_polyaxon_shims/.bash_env"
  for name in python python3 python3.7 python3.8 python3.9 python3.10 python3.11 python3.12 python3.13 python3.14 \
    torchrun accelerate deepspeed uv poetry which; do
    command -v $name >/dev/null || continue
    printf '%s\n' '#!/bin/sh' "$begin" "_polyaxon_run $name \"\$@\"" >"$_polyaxon_shims/$name"
  done
  chmod +x "$_polyaxon_shims"/* 2>/dev/null
)

# What a shim does: it runs the program that it hides.
_polyaxon_run() {
  _polyaxon_path=:$PATH:
  while [ "${_polyaxon_path#*:"$_polyaxon_shims":}" != "$_polyaxon_path" ]; do
    _polyaxon_path=${_polyaxon_path%%:"$_polyaxon_shims":*}:${_polyaxon_path#*:"$_polyaxon_shims":}
  done
  _polyaxon_path=${_polyaxon_path#:}
  _polyaxon_path=${_polyaxon_path%:}
  # That program may be a shim too, as pyenv's are, which has come back here.
  [ "${POLYAXON_SHIM_PID:-}" != $$ ] || export PATH="$_polyaxon_path" BASH_ENV="$_polyaxon_bash_env"
  export POLYAXON_SHIM_PID=$$
  _polyaxon_program=$(PATH=$_polyaxon_path; command -v "$1") || { echo "$1: not found" >&2; exit 127; }
  [ "$1" != which ] || PATH=$_polyaxon_path # scripts find an environment's other files through `which python`
  shift
  _polyaxon_add_startup
  case ${_polyaxon_program##*/} in python*) _polyaxon_run_python "$@" ;; esac
  exec "$_polyaxon_program" "$@"
}

# Under -I or -E, Python ignores PYTHONPATH, so a script of ours runs the script or module. Ours need no hooks.
_polyaxon_run_python() {
  _polyaxon_flags=
  while case ${1:-} in - | -*[!BbEIOPqsu]*) false ;; -*) ;; *) false ;; esac; do
    _polyaxon_flags="$_polyaxon_flags $1"
    shift
  done
  case ${1:-} in '' | - | -[!m]* | -m?* | "${_polyaxon_startup%/*}"/*) return ;; esac
  case $_polyaxon_flags in *[IE]*) exec "$_polyaxon_program" $_polyaxon_flags "$_polyaxon_startup/isolated.py" "$@" ;; esac
}

_polyaxon_add_startup() {
  case ${PYTHONPATH:-}: in "$_polyaxon_startup":*) return 1 ;; esac
  export PYTHONPATH="$_polyaxon_startup${PYTHONPATH:+:$PYTHONPATH}"
}

# A script may get past the shims, by activating an environment or by giving a program's path.
_polyaxon_trap_commands() {
  set -T
  trap '{ _polyaxon_before_command "$_"; } 2>/dev/null' DEBUG # the argument restores `$_`
}

# A command that names PYTHONPATH sees the script's own value, as in `cd $PYTHONPATH`.
_polyaxon_before_command() {
  # Under -T each function would inherit such a trap of the script's, and run its clean-up too early.
  case $BASH_COMMAND in trap\ *RETURN* | trap\ *return* | trap\ *DEBUG* | trap\ *debug*) set +T ;; esac
  case ${PATH:-} in "$_polyaxon_shims":*) ;; *) PATH=$_polyaxon_shims:${PATH:-} ;; esac
  if [ -n "${_polyaxon_added:-}" ] && [ "${PYTHONPATH:-}" = "$_polyaxon_added" ]; then PYTHONPATH=$_polyaxon_own; fi
  _polyaxon_added='' _polyaxon_own=${PYTHONPATH:-}
  case $BASH_COMMAND in *PYTHONPATH*) ;; *) ! _polyaxon_add_startup || _polyaxon_added=$PYTHONPATH ;; esac
}
