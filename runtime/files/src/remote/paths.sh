# Does to paths what the system calls would. Each check is for a case that a tool words, or treats, in its own way.

read_link() {
  [ -L "$1" ] || { stat "$1"; fail 22; }
  readlink -n "$1"
}

real_path() {
  must_exist "$1"
  readlink -fn "$1"
}

# Prints for each entry the letter of its kind, its name and a NUL.
read_dir() {
  [ -d "$1" ] || { stat -L "$1"; fail 20; }
  { [ -r "$1" ] && cd -P "$1"; } || fail 13
  for name in .* *; do
    case $name in . | ..) continue ;; esac
    for kind in L f d p S c b; do
      if test -$kind "./$name"; then printf '%s%s\000' $kind "$name"; break; fi
    done
  done
}

# check_access PATH [-r] [-w] [-x]
check_access() {
  path=$1
  shift
  must_exist "$path"
  for right do test "$right" "$path" || fail 13; done
}

# create_dir PATH UMASK
create_dir() {
  umask "$2"
  mkdir "$1"
}

# create_dir_all PATH UMASK: prints the first directory that it made.
create_dir_all() {
  first='' at=$1
  while [ -n "$at" ] && [ ! -e "$at" ]; do first=$at at=${at%/*}; done
  if [ ! -d "${at:-/}" ]; then [ -n "$first" ] || fail 17; fail 20; fi
  umask "$2"
  mkdir -p "$1"
  printf %s "$first"
}

remove_file() {
  [ -L "$1" ] || [ ! -d "$1" ] || fail 21
  rm "$1"
}

remove_dir() {
  [ ! -L "$1" ] || fail 20
  rmdir "$1"
}

remove_dir_all() {
  [ ! -L "$1" ] || fail 20
  [ -d "$1" ] || rmdir "$1"
  rm -rf "$1"
}

# rename_path FROM TO
# shellcheck disable=SC3013 # dash, bash and busybox all have -ef.
rename_path() {
  [ -e "$1" ] || [ -L "$1" ] || stat "$1"
  if [ ! -L "$1" ] && [ ! -L "$2" ] && [ "$1" -ef "$2" ]; then return; fi
  if [ -d "$1" ] && [ ! -L "$1" ]; then
    case $2 in "${1%/}"/*) fail 22 ;; esac
    if [ -L "$2" ] || { [ -e "$2" ] && [ ! -d "$2" ]; }; then fail 20; fi
    [ ! -d "$2" ] || [ -z "$(ls -A "$2")" ] || fail 39
  elif [ -d "$2" ] && [ ! -L "$2" ]; then
    fail 21
  fi
  mv -fT "$1" "$2"
}

# hard_link EXISTING LINK
hard_link() {
  [ -L "$1" ] || [ ! -d "$1" ] || fail 1
  must_be_absent "$2"
  ln -n "$1" "$2"
}

# symbolic_link TARGET LINK
symbolic_link() {
  must_be_absent "$2"
  ln -sn -- "$1" "$2"
}

# copy_file FROM TO exclusive|replace
# shellcheck disable=SC3013 # dash, bash and busybox all have -ef.
copy_file() {
  mode=$(stat -L -c %a "$1")
  [ ! -d "$1" ] || fail 21
  [ ! -p "$1" ] || fail 95
  [ "$3" != exclusive ] || must_be_absent "$2"
  if [ "$1" -ef "$2" ]; then return; fi
  umask 77
  dd if="$1" of="$2" bs=65536 status=none
  chmod "$mode" "$2"
}

# set_mode PATH MODE
set_mode() {
  must_exist "$1"
  chmod "$2" "$1"
}

# set_times PATH ACCESSED MODIFIED [-h]: a time is seconds with a fraction, which busybox does not take.
set_times() {
  if [ -n "${4-}" ]; then stat "$1"; else stat -L "$1"; fi
  touch -c ${4:+"$4"} -a -d "@$2" "$1" 2>/dev/null || touch -c ${4:+"$4"} -a -d "@${2%.*}" "$1"
  touch -c ${4:+"$4"} -m -d "@$3" "$1" 2>/dev/null || touch -c ${4:+"$4"} -m -d "@${3%.*}" "$1"
}
