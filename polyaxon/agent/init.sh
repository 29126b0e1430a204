# Carries out a replica's init steps, which backends/init.py lists as its arguments. The first that fails ends the job.
#
# clone LABEL PATH URL REVISION FLAGS VARIABLE   VARIABLE names the variable that holds USER:TOKEN, if there is one
# write LABEL PATH MODE CONTENT
# copy LABEL PATH SOURCE WHAT                    WHAT is the source in words
# link LABEL PATH TARGET
# container LABEL FOLDER COMMAND                 COMMAND is words, quoted for the shell
# shared                                         what follows is made for any user, as a pod's containers may differ
# exec FOLDER WORD...                            the replica's command, which takes the place of this script

main() {
  while [ $# -gt 0 ]; do
    label=${2:-} path=${3:-}
    case $1 in
      clone) clone "$4" "$5" "$6" "$7"; shift 7 ;;
      write) write "$4" "$5"; shift 5 ;;
      copy) copy "$4" "$5"; shift 5 ;;
      link) attempt "make $path" mkdir -p "${path%/*}"; attempt "make $path" ln -sfn "$4" "$path"; shift 4 ;;
      container) container "$4"; shift 4 ;;
      shared) umask 0; is_shared=1; shift ;;
      exec) label=workingDir path=$2; enter; shift 2; unset $credentials; exec "$@" ;;
      *) fail "do $1" ;;
    esac
  done
}

clone() {
  shown=$(printf '%s\n' "$1" | without_logins)
  command -v git >/dev/null || fail "clone $shown: git is not installed"
  echo "Cloning $shown${2:+ at $2}"
  credentials="$credentials $4"
  (
    set -f
    export GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"
    [ -z "$4" ] || log_in "$1" "$4"
    if is_clone_of "$1"; then
      # An earlier attempt has left it in the outputs or on a volume, and a branch may have moved since.
      cd "$path" || exit
      if git fetch --quiet origin "${2:-HEAD}" 2>/dev/null; then set -- "$1" FETCH_HEAD "$3"
      else attempt "fetch $shown" git fetch --quiet origin; fi
    else
      attempt "clone $shown" git clone --quiet $3 -- "$1" "$path"
      [ -z "$2" ] || cd "$path" || exit
    fi
    [ -n "$2" ] || exit 0
    # A shallow clone lacks most revisions, and any clone those of pull requests.
    git checkout --quiet "$2" -- 2>/dev/null || {
      attempt "find the revision $2 in $shown" git fetch --quiet origin "$2"
      attempt "check out $2 of $shown" git checkout --quiet FETCH_HEAD --
    }
    case $3 in *--recurs*) attempt "fetch the submodules of $shown" git submodule update --init --recursive ;; esac
  ) || exit
  echo "Cloned $shown: $(git -C "$path" rev-parse --verify --quiet HEAD)"
}

is_clone_of() { [ "$(git config --file "$path/.git/config" remote.origin.url 2>/dev/null)" = "$1" ]; }

# Through a helper, for that one host, so that the token is in no URL, process list or file of the clone.
log_in() {
  eval "POLYAXON_GIT_LOGIN=\${$2:-}"
  origin=$(printf '%s\n' "$1" | sed -n -E 's#^(https?://)([^/]*@)?([^/]+).*#\1\3#p')
  [ -n "$POLYAXON_GIT_LOGIN" ] && [ -n "$origin" ] || return 0
  export POLYAXON_GIT_LOGIN GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0=
  export GIT_CONFIG_KEY_1="credential.$origin.helper"
  export GIT_CONFIG_VALUE_1='!f() { printf "username=%s\npassword=%s\n" "${POLYAXON_GIT_LOGIN%%:*}" "${POLYAXON_GIT_LOGIN#*:}"; }; f'
}

write() {
  attempt "write $path" mkdir -p "${path%/*}"
  attempt "write $path" put "$2"
  [ -z "$1" ] || attempt "give $path the mode $1" chmod -- "$1" "$path"
}

put() { printf '%s' "$1" >"$path"; }

copy() {
  [ -e "$1" ] || fail "copy $2: there is no such file or folder"
  if [ -d "$1" ]; then
    attempt "copy $2" mkdir -p "$path"
    attempt "copy $2" cp -RP "$1/." "$path"
  else
    attempt "copy $2" mkdir -p "${path%/*}"
    attempt "copy $2" cp "$1" "$path"
  fi
  # What is read-only at its source is the job's own here.
  chmod -R "${is_shared:+go}u+rwX" "$path" 2>/dev/null || :
}

container() {
  (enter; unset $credentials; eval "exec $1") || fail "run to its end: it exited with code $?"
}

enter() {
  [ -z "$path" ] || { mkdir -p "$path" && cd "$path"; } || fail "enter $path"
}

attempt() {
  what=$1
  shift
  output=$("$@" 2>&1) && return
  output=$(printf '%s\n' "$output" | without_logins)
  printf '%s\n' "$output"
  fail "$what: $(printf '%s\n' "$output" | grep -E '^(fatal|error):' | head -n 1 | grep . || printf '%s\n' "$output" | tail -n 1)"
}

without_logins() { sed -E 's#://[^/ ]*@#://#g'; }

# The diagnosis quotes a last line of this form.
fail() {
  printf 'Error: %s could not %s\n' "$label" "$1"
  exit 1
}

credentials= is_shared=
main "$@"
