# Opens, reads and writes one file. A STEP is a function here with its arguments, and acts on `file`.

has_flag() { case $flags in *"$1"*) ;; *) false ;; esac; }

# open_file PATH FLAGS UMASK MODE STEP...: does what open(2) would, and then the step. FLAGS has c to create, x for
# O_EXCL, n for O_NOFOLLOW, d for O_DIRECTORY and r to read. MODE is empty if the umask is enough to give it.
open_file() {
  file=$1 flags=$2 mask=$3 mode=$4 is_new=
  shift 4
  # Opening a FIFO would hold up the shell that serves all of the run's files.
  [ ! -p "$file" ] || fail 95
  if has_flag x; then must_be_absent "$file"; fi
  if has_flag n; then [ ! -L "$file" ] || fail 40; fi
  if ! has_flag c; then must_exist "$file"; fi
  if has_flag d; then [ -d "$file" ] || fail 20; fi
  if has_flag r; then [ ! -e "$file" ] || [ -r "$file" ] || fail 13; fi
  if has_flag c; then
    [ -e "$file" ] || is_new=1
    umask "$mask"
  fi
  if has_flag x; then (set -C; true >"$file") 2>/dev/null || [ ! -e "$file" ] || fail 17; fi
  "$@"
  [ -z "$is_new" ] || [ -z "$mode" ] || chmod "$mode" "$file"
}

# change_file PATH STEP...
change_file() {
  file=$1
  shift
  [ -e "$file" ] || fail 2
  "$@"
}

# change_read_only_file PATH STEP...
change_read_only_file() {
  file=$1
  shift
  chmod u+w "$file"
  trap 'chmod u-w "$file"' EXIT
  "$@"
}

# read_start FORMAT LENGTH: prints a line of `stat`, and then the first bytes.
read_start() {
  stat -L -c "$1" "$file"
  [ -d "$file" ] || head -c "$2" "$file"
}

# read_at PATH OFFSET LENGTH
read_at() { dd if="$1" bs="$3" count=1 iflag=skip_bytes skip="$2" status=none; }

# write_bytes BASE64 [DD-OPERAND...]
write_bytes() {
  encoded=$1
  shift
  if [ -n "$encoded" ]; then
    printf %s "$encoded" | base64 -d | dd of="$file" bs=65536 status=none "$@"
  else
    dd of="$file" status=none "$@" </dev/null
  fi
}

# set_length LENGTH
set_length() { truncate -s "$1" "$file"; }
