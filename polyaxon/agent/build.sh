# Builds an image with Buildah, pushes it, and leaves NAME@DIGEST in the outputs as `image`.
# It starts in the code's folder. The builder's image may have neither Python nor awk.
#
# POLYAXON_BUILD_DOCKERFILE, _CONTEXT   the user's Dockerfile, if there is one
# POLYAXON_BUILD_ROOT                   where those two start, if init steps have prepared them
# POLYAXON_BUILD_FROM                   or else the image to start from
# POLYAXON_BUILD_INSTRUCTIONS           what comes on top of either
# POLYAXON_BUILD_VOLUMES                folders that the steps may read, one a line
# POLYAXON_BUILD_REPOSITORY, _TAG       where it goes
# POLYAXON_BUILD_PLAIN_HOST             a registry that has no TLS
# POLYAXON_BUILD_PUSH_AUTH, _PULL_AUTH  Docker's config.json
# POLYAXON_BUILD_HAS_CODE, _PRIVILEGED  empty for no
# POLYAXON_BUILD_LISTS_INPUTS           whether the files are listed, or are the whole context
# POLYAXON_BUILD_SCRATCH                an empty folder

scratch=$POLYAXON_BUILD_SCRATCH
log=$scratch/log
built=localhost/built
driver=vfs
advice=

main() {
  rm -f "$POLYAXON_RUN_OUTPUTS_PATH/image"
  variables_for_steps >"$scratch/env"
  configure
  [ -n "${POLYAXON_BUILD_HAS_CODE:-}" ] || cd "$scratch/empty" || exit
  if [ -n "${POLYAXON_BUILD_ROOT:-}" ]; then
    cd "$POLYAXON_BUILD_ROOT" 2>/dev/null && [ -f "$POLYAXON_BUILD_DOCKERFILE" ] ||
      fail "neither init nor the uploaded code has left a $POLYAXON_BUILD_DOCKERFILE in $POLYAXON_BUILD_ROOT"
  fi
  list_files
  base=${POLYAXON_BUILD_FROM:-}
  if [ -n "${POLYAXON_BUILD_DOCKERFILE:-}" ]; then
    build "$PWD/$POLYAXON_BUILD_DOCKERFILE" "$PWD/$POLYAXON_BUILD_CONTEXT" "$(ignore_file)"
    base=$built
  fi
  if [ "$base" != $built ] || [ -n "$POLYAXON_BUILD_INSTRUCTIONS" ]; then
    printf 'FROM %s\n%s' "$base" "$POLYAXON_BUILD_INSTRUCTIONS" >"$scratch/Dockerfile"
    build "$scratch/Dockerfile" "$PWD" "$scratch/ignore-nothing"
  fi
  [ -n "${POLYAXON_BUILD_LISTS_INPUTS:-}" ] || refuse_triggers
  push
}

# The secrets and config maps are not known by name, so this is all but the builder's own.
variables_for_steps() {
  for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    case $name in
      POLYAXON_* | KUBERNETES_* | BUILDAH_* | PATH | HOME | HOSTNAME | PWD | OLDPWD | SHLVL | _ | container) continue ;;
    esac
    eval "value=\${$name-} is_set=\${$name+yes}"
    [ -z "$is_set" ] || printf "export %s='%s\n" "$name" "$(printf '%s' "$value" | sed "s/'/'\\\\''/g"; echo "'")"
  done
}

configure() {
  export HOME="$scratch/home" TMPDIR="$scratch/tmp" BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
  settings=$HOME/.config/containers
  mkdir -p "$settings/registries.conf.d" "$HOME/.docker" "$TMPDIR" "$scratch/empty"
  : >"$scratch/ignore-nothing" # steps get even an ignored file, if the build names it
  {
    echo 'unqualified-search-registries = ["docker.io"]' # as for a pod
    [ -z "${POLYAXON_BUILD_PLAIN_HOST:-}" ] ||
      printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$POLYAXON_BUILD_PLAIN_HOST"
  } >"$settings/registries.conf.d/polyaxon.conf"
  # Buildah looks in both, in this order.
  [ -z "${POLYAXON_BUILD_PULL_AUTH:-}" ] || ln -s "$POLYAXON_BUILD_PULL_AUTH" "$settings/auth.json"
  [ -z "${POLYAXON_BUILD_PUSH_AUTH:-}" ] || ln -s "$POLYAXON_BUILD_PUSH_AUTH" "$HOME/.docker/config.json"
  # vfs needs no privileges, but keeps a whole copy of every layer.
  if [ -n "${POLYAXON_BUILD_PRIVILEGED:-}" ]; then
    driver=overlay
    builder info >/dev/null 2>&1 || driver=vfs
  fi
}

# With grep, since the image may lack find.
list_files() {
  grep -rc -m 1 '' . | sed -e 's#^\./##' -e 's/:[01]$//' | sort >"$scratch/files"
  names=$(head -n 20 "$scratch/files" | tr '\n' ' ' | sed 's/ $//')
  more=$(($(grep -c '' "$scratch/files") - 20))
  [ $more -le 0 ] || names="$names and $more more"
  echo "Files given to the builder: ${names:-none}"
}

# In the order of polyaxon/builds/inputs.py.
ignore_file() {
  context=$PWD/$POLYAXON_BUILD_CONTEXT
  for file in "$PWD/$POLYAXON_BUILD_DOCKERFILE.dockerignore" "$context/.containerignore" "$context/.dockerignore" \
    "$scratch/ignore-nothing"; do
    [ ! -f "$file" ] || break
  done
  echo "$file"
}

build() {
  set -- --file "$1" --ignorefile "$3" "$2"
  while read -r folder; do
    [ -z "$folder" ] || set -- --volume "$folder:$folder:ro" "$@"
  done <<VOLUMES
${POLYAXON_BUILD_VOLUMES:-}
VOLUMES
  logged build --tag $built --secret "id=env,src=$scratch/env" "$@" || fail_at_step
}

# A base image's ONBUILD lines may read any file, and the server, which chose the files, cannot see them.
refuse_triggers() {
  own=$(builder images --quiet $built)
  for image in $(builder images --quiet); do
    [ "$image" != "$own" ] || continue
    builder inspect --type image --format '{{range .Docker.Config.OnBuild}}{{println .}}{{end}}' "$image" |
      grep -qiE '^\s*(COPY|ADD|RUN\s+--mount)' &&
      fail "a base image copies files with ONBUILD; list what it reads under build_inputs, or write \`build_inputs: [.]\`"
  done
}

push() {
  target=$POLYAXON_BUILD_REPOSITORY:$POLYAXON_BUILD_TAG
  rm -f "$settings/auth.json" # the pull secret, which Buildah would try first
  if ! logged push --digestfile "$scratch/digest" $built "docker://$target"; then
    grep -qiE 'unauthorized|authentication required|denied' "$log" &&
      advice="; staff give a project its credentials with \`polyaxon catalogue\`"
    grep -q 'HTTP response to HTTPS' "$log" && advice="; if it has no TLS, write http:// before it in POLYAXON_REGISTRY or the catalogue's --prefix"
    fail "the push to $POLYAXON_BUILD_REPOSITORY failed: $(tail -n 1 "$log" | end_of_line)${advice:-}"
  fi
  image=$POLYAXON_BUILD_REPOSITORY@$(cat "$scratch/digest")
  echo "$image" >"$POLYAXON_RUN_OUTPUTS_PATH/image" && echo "Pushed $image"
}

builder() { buildah --storage-driver $driver --root "$scratch/$driver" --runroot "$scratch/run-$driver" "$@"; }

logged() {
  rm -f "$scratch/done"
  { builder "$@" && : >"$scratch/done"; } 2>&1 | tee "$log"
  [ -e "$scratch/done" ]
}

fail_at_step() {
  heading='^(\[[0-9/]+\] )?STEP [0-9/]+: '
  position=$(grep -anE "$heading" "$log" | tail -n 1 | cut -d: -f1)
  tail -n "+$((${position:-0} + 1))" "$log" | grep -avE '^\s*$|^subprocess exited with' >"$scratch/output"
  [ -n "${POLYAXON_BUILD_PRIVILEGED:-}" ] || fail_if_refused
  [ -n "$position" ] || fail "the build failed: $(tail -n 1 "$scratch/output" | end_of_line)"
  step=$(sed -n "${position}p" "$log" | sed -E -e "s#$heading##" \
    -e 's#^RUN (--\S+ )?\["/bin/sh", "-c", "(\. /run/secrets/env; )?(.*)"\]$#\3#' -e 's#\\"#"#g' | cut -c1-100)
  missing="no such file|(can't|cannot|could not) (stat|open)|file.* (not found|does not exist)|/[^ ]*: not found"
  tail -n 10 "$scratch/output" | grep -aqiE "$missing" &&
    advice="; the log starts with the files that the builder was given: see build_inputs and .dockerignore"
  fail "the step \`$step\` failed: $(error_of_step | end_of_line)${advice:-}"
}

# A security module answers "permission denied", while seccomp and a missing capability answer "not permitted".
fail_if_refused() {
  refused=$(grep -aiE '(unshare|CLONE_NEW|namespace|mount|[ug]id_map|setgroups).*(not permitted|permission denied)' \
    "$scratch/output" | head -n 1)
  [ -n "$refused" ] || return 0
  words=$(printf '%s\n' "$refused" | end_of_line)
  printf '%s\n' "$refused" | grep -qi 'mount.*permission denied' &&
    fail "the builder may not mount, as under AppArmor's default profile; an administrator lets the namespace take an \
unconfined one (Pod Security \`privileged\`), or loads a profile that allows \`mount\` on the nodes and sets \
POLYAXON_BUILDER_APPARMOR=localhost/NAME, or sets POLYAXON_PRIVILEGED_BUILDS=1: $words"
  fail "the builder lacks privileges here, which an administrator gives with POLYAXON_PRIVILEGED_BUILDS=1: $words"
}

# Buildah's own last line only repeats the step, so it comes last. pip prints notices after its error.
error_of_step() {
  grep -av '^Error: building at STEP' "$scratch/output" | tail -n 10 >"$scratch/own"
  grep -aiE '^(E|error|fatal):' "$scratch/own" | tail -n 1 | grep -a . || tail -n 1 "$scratch/own" | grep -a . ||
    tail -n 1 "$scratch/output" | sed 's/^Error: building at STEP ".*": \(exit status\|while running\)/\1/'
}

end_of_line() { sed -E -e 's/^Error: //' -e 's/^.{4,}(.{150})$/...\1/'; }

# The diagnosis quotes a last line of this form.
fail() {
  printf 'Error: %s\n' "$1"
  exit 1
}

main
