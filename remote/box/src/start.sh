# The first program of a box. Its arguments are Pi's. It needs no more than POSIX.
set -u
agent=/root/.pi/agent
config=/root/.pi/config-src
overrides=/root/.pi/project-src

say() { printf 'pi-run-code: %s\n' "$*" >&2; }

# put DIRECTORY FILE...: replaces what has the same name there.
put() {
  into=$1
  shift
  for from do
    [ -e "$from" ] || [ -L "$from" ] || continue
    to=$into/${from##*/}
    [ "$to" != "$agent/sessions" ] || continue
    if ! { mkdir -p "$into" && rm -rf "$to" && cp -RP "$from" "$to" && { [ -L "$to" ] || chmod -R u+w "$to"; }; }; then
      say "cannot copy $from into the box; make it readable for you in the data directory"
      exit 1
    fi
    [ -e "$from" ] || say "$from is a link to a place outside the box; put the file itself in the data directory"
  done
}

if ! command -v pi >/dev/null; then
  say "the image has no pi on its PATH that you may run; install it in the data directory's Dockerfile, outside /root"
  exit 127
fi

if [ "$PI_BOX_MODE" = copy ]; then
  for tool in chmod cp mkdir rm; do
    command -v $tool >/dev/null && continue
    say "the image has no $tool, so Pi's config cannot be copied; install coreutils or busybox in the Dockerfile"
    exit 1
  done
  put "$agent" "$config"/* "$config"/.[!.]*
  put "$agent" "$overrides/models.json" "$overrides/settings.json" "$overrides/APPEND_SYSTEM.md" "$overrides/auth.json"
  put "$agent/skills" "$overrides"/skills/*
fi

# An older engine sets the size only once the container runs.
# shellcheck disable=SC2086 # The size is four words.
if [ -n "${PI_BOX_SIZE:-}" ]; then stty $PI_BOX_SIZE 2>/dev/null; fi

if problem=$("$PI_RUN_CODE_BIN" --version 2>&1 </dev/null); then
  PATH=$PATH:${PI_RUN_CODE_BIN%/*}
  if [ -n "${PI_BOX_EXTENSION:-}" ]; then set -- -e "$PI_BOX_EXTENSION" "$@"; fi
elif [ -n "${PI_BOX_EXTENSION:-}" ]; then
  say "Pi starts without run_code, because this image cannot run the pi-run-code binary: $problem"
  say "it needs an image for this CPU with glibc, such as Debian's, no older than the one it was built for"
fi

unset PI_BOX_MODE PI_BOX_SIZE PI_BOX_EXTENSION
exec pi "$@"
