# Small steps that prepare an environment for a workflow.

# make_directory PATH: uses sudo if it must, since a Sprite's user does not own /.
make_directory() {
  mkdir -p "$1" || { command -v sudo && sudo -n install -d -o "$(id -u)" -g "$(id -g)" "$1"; }
}

# store_input PATH LENGTH: makes the input that file, unless it was cut short.
store_input() {
  mkdir -p "${1%/*}" && cat >"$1.$$" && [ "$(wc -c <"$1.$$")" -eq "$2" ] && mv "$1.$$" "$1"
}

# This is there if CI made the environment under a name that it was given.
ci_mark=$HOME/.local/share/pi-run-code/v1/made-for-ci

mark_for_ci() { mkdir -p "$ci_mark"; }

print_ci_mark() { [ ! -d "$ci_mark" ] || echo yes; }

# print_commit DIRECTORY: prints nothing if there is no commit.
print_commit() {
  if cd "$1"; then git rev-parse -q --verify HEAD || :; fi
}

# ask_shell QUESTION SHELL...: runs a command in that shell, with the user's own programs on its PATH.
ask_shell() {
  question=$1
  shift
  "$@" -c "PATH=\$PATH:\$HOME/.local/bin; $question" || :
}

# Each file here names the last transfer of one project and directory.
transfers=$HOME/.local/share/pi-run-code/v1/transfers

print_transfer() { [ ! -e "$transfers/$1" ] || cat "$transfers/$1"; }

note_transfer() { mkdir -p "$transfers" && echo "$2" >"$transfers/$1"; }

# take_identity NAME ADDRESS CONFIG: acts only once, so that a later choice in the environment stands.
take_identity() {
  taken=$HOME/.local/share/pi-run-code/v1/has-identity
  [ ! -d "$taken" ] || return 0
  if command -v git >/dev/null; then
    git config --global --replace-all user.name "$1" && git config --global --replace-all user.email "$2"
  else
    printf %s "$3" >>"$HOME/.gitconfig"
  fi && mkdir -p "$taken"
}
