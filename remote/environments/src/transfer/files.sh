# Lists, reads and writes files for a transfer. Both sides run it. Names are relative, and end in NUL.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE TAR_OPTIONS CDPATH
export GIT_NO_LAZY_FETCH=1 GIT_OPTIONAL_LOCKS=0

fail() { echo "$1" >&2 && exit 1; }

make_scratch() {
  scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP INT TERM PIPE
}

git() { command git -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"; }

has_git() { (unset -f git && command -v git >/dev/null); }

# see_as_git [looks-up]: outside a repository, an empty one serves to apply the ignore files.
see_as_git() {
  above=$PWD
  while [ -n "${1-}" ] && [ -n "$above" ] && [ ! -e "$above/.git" ]; do above=${above%/*}; done
  [ ! -e "$above/.git" ] || return 0
  make_scratch
  git init -q --bare "$scratch" || exit
  export GIT_DIR="$scratch" GIT_WORK_TREE="$PWD"
}

# list_files [looks-up]: prints "git" and what git sees, each after its tag, or else "all" and every file.
list_files() {
  # Podman makes the working directory the home of a user whom the image lacks, and what we keep there is not the project's.
  identity=.git records=.git
  [ "$PWD" != "${HOME-}" ] || identity=.gitconfig records=.local/share/pi-run-code
  if has_git; then
    see_as_git "$@"
    printf 'git\000' && git ls-files -z -v --cached --others --exclude-standard -x "/$identity" -x "/$records"
  else
    printf 'all\000' && find . \( -name .git -o -path "./$identity" -o -path "./$records" \) -prune -o ! -type d -print0
  fi
}

# list_ignored: prints those of the names on its input that git would ignore.
list_ignored() {
  see_as_git looks-up
  git check-ignore -z --no-index --stdin || [ $? = 1 ]
}

# list_tree NAME: prints the directories at and beneath it, then an empty name, then the files and links.
list_tree() {
  find "$1" -type d -print0
  printf '\000' && find "$1" \( -type f -o -type l \) -print0
}

# locate PATH: prints what is there, and its real path. For what is missing, that is the real path of its parent.
locate() {
  if [ -d "$1" ]; then kind='directory'; elif [ -e "$1" ]; then kind='file'; else kind='missing'; fi
  [ $kind != missing ] || { set -- "$(dirname -- "$1")" && [ -d "$1" ]; } || fail "there is no directory $1"
  printf '%s\000' "$kind" && readlink -fn -- "$1" && printf '\000'
}

# describe_files: says what is at each name on its input. manifest.rs reads the answer.
describe_files() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  xargs -0 -r -n 200 sh -c '
    for path do
      shift
      if [ -L "$path" ]; then printf "L%s\000" "$path" && readlink -n "$path" && printf "\000" || exit 255
      elif [ -f "$path" ]; then printf "F%s\000" "$path" && set -- "$@" "$path"
      elif [ -d "$path" ]; then printf "D%s\000" "$path"
      elif [ -e "$path" ]; then printf "S%s\000" "$path"
      fi
    done
    [ $# = 0 ] || { printf M && stat -c %a "$@" && printf "\000" && sha256sum "$@" && printf "\000"; } || exit 255' sh
}

# pack_files: prints archives of the names on its input, one after another.
pack_files() {
  # GNU tar alone would take a backslash in a name for an escape.
  if tar --no-unquote --version >/dev/null 2>&1; then set -- --no-unquote --hard-dereference; fi
  xargs -0 -r tar "$@" -cf -
}

# receive: unpacks the delivery on its input, which archive.rs writes, into $scratch.
receive() {
  make_scratch
  { tar -xmof - -C "$scratch" && [ -e "$scratch/end" ]; } || fail "the data did not arrive whole"
}

# expect_files DIGEST: fails unless the files that are to change are still as they were described.
expect_files() {
  [ "$(describe_files <"$scratch/paths" | sha256sum)" = "$1  -" ] || fail "files changed during the transfer; try again"
}

write_files() {
  xargs -0 -r rm -f <"$scratch/removals"
  xargs -0 -r rmdir <"$scratch/emptied" 2>/dev/null
  [ ! -e "$scratch/files.tar" ] || tar -xmpof "$scratch/files.tar"
}
