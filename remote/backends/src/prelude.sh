# Each shell is sent this first, after a line that sets `marker`. It needs POSIX sh, with coreutils or busybox.
export LC_ALL=C
exec 2>/dev/null

# frame LETTER [TEXT]: prints a message of ours, which frames.rs tells from a program's output.
# shellcheck disable=SC2059,SC2154 # The marker is a format, and is set before this file.
frame() { printf "$marker%s%s\n" "$1" "${2-}"; }

# capture SCRIPT: its output, then its status, then what it complained of.
capture() {
  { complaint=$(eval "$1" 2>&1 >&3 3>&- </dev/null); } 3>&1
  frame X $?
  printf %s "$complaint"
  frame .
}

frame_errors() {
  while lines=$(dd bs=65536 count=1 | base64 -w 3000) && [ -n "$lines" ]; do
    for line in $lines; do frame E "$line"; done
  done
}

# The last line is a status. Any before it is the shell naming the signal that ended its child.
frame_ending() {
  read -r status
  while read -r line; do status="$line signal"; done
  frame X "$status"
}

# start SCRIPT: the script ends in `exec`. Each output has a pipe of its own, so that the last frame
# follows all that the command and its children write.
start() {
  { { {
    { (exec >&4 2>&5 4>&- 5>&- && eval "$1"); echo $?; } 2>&1 | frame_ending >&3
  } 4>&1 | cat >&3 5>&-; } 5>&1 | frame_errors; } 3>&1
  frame .
}

# start_in_terminal SCRIPT: does as `start` does, for a shell that leads a terminal's session. The shell outlasts the
# signals that keys send, and stays until the sweep, which finds the rest of the session through it.
start_in_terminal() {
  has_terminal=1
  trap : INT QUIT TERM USR1 USR2
  (exec 2>&1 3>&1 && eval "$1")
  frame X $?
  frame .
  exec sleep 600
}

# refuse ERRNO: reports why a command cannot start.
refuse() {
  frame F "$1" >&3
  exit 127
}

enter() {
  [ -e "$1" ] || refuse 2
  [ -d "$1" ] || refuse 20
  cd -P "$1" || refuse 13
}

# find_program CANDIDATE...: sets `file` to the first that can be run.
find_program() {
  errno=2
  for file do
    [ -e "$file" ] || continue
    [ -f "$file" ] && [ -x "$file" ] && return
    errno=13
  done
  refuse $errno
}

# redirect DESCRIPTOR FILE: reads standard input from the file, or appends an output to it.
redirect() {
  case $1 in
    0) command exec <"$2" ;;
    1) command exec >>"$2" ;;
    2) command exec 2>>"$2" ;;
    *) false ;;
  esac || refuse 9
}

# launch COMMAND...: tells the process's id, and becomes the command. A new session would lose the terminal.
launch() {
  read -r pid _ </proc/self/stat
  frame P "$pid" >&3
  if [ -z "${has_terminal-}" ] && command -v setsid >/dev/null; then exec setsid "$@" 3>&-; else exec "$@" 3>&-; fi
}

# print_facts TOOL...: prints which tools are missing and what the environment is like, in fields that end in NUL.
print_facts() {
  missing=
  for tool do command -v "$tool" >/dev/null || missing="$missing $tool"; done
  printf '%s\000' "$missing" "$(pwd -P)" "$(id -un)" "$(id -u)" "$(id -g)" "$(uname -n)" "$(command -v bash)"
  cat /proc/$$/environ
}

# family PIDS SESSIONS: sets `found` to those that live, with their descendants, groups and sessions.
# shellcheck disable=SC2086 # A row is split into its fields.
family() {
  roots=" $1 " sessions=" $2 " found=' ' before='' table=$(cat /proc/[0-9]*/stat)
  set -f
  while [ "$found" != "$before" ]; do
    before=$found IFS='
'
    for row in $table; do
      IFS=' ' pid=${row%% *}
      set -- ${row##*) } - - - -
      case $1:$pid in Z:* | *:*[!0-9]* | *:1 | *:$$) continue ;; esac
      case $found in *" $pid "*) continue ;; esac
      case $roots$found in *" $pid "* | *" $2 "*) found="$found$pid " && continue ;; esac
      case $roots$sessions in *" $3 "* | *" $4 "*) found="$found$pid " ;; esac
    done
  done
  set +f
  unset IFS
}

# is_stray DIRECTORY: for an orphan. It may belong to a run that is under way, whose helper is a shell of
# the engine's with descriptor 9 open. A relay ends by itself.
# shellcheck disable=SC2013 # These paths hold no spaces.
is_stray() {
  for shell in $(grep -lsE '\) . 0 ' /proc/[0-9]*/stat); do [ ! -e "${shell%/*}/fd/9" ] || return; done
  ! grep -qs PI_RUN_CODE_RELAY "$1/environ"
}

# sweep TAG RUNNING ENDED [strays]: kills all that a run started, and prints how many that was.
# shellcheck disable=SC2013,SC2086 # Lists of ids are split into words on purpose.
sweep() {
  ended='' count=''
  # Its parent is the first process, and its session is not.
  orphan='^[0-9]+ \(.*\) [^Z] 1 [0-9]+ ([2-9]|[0-9]{2})'
  # A number that is in use again is another's.
  for pid in $3; do [ -e "/proc/$pid" ] || ended="$ended $pid"; done
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    tagged=
    for file in $(grep -lsE "$1${4:+|$orphan}" /proc/[0-9]*/environ ${4:+/proc/[0-9]*/stat}); do
      case $file in */stat) is_stray "${file%/*}" || continue ;; esac
      file=${file%/*} tagged="$tagged ${file##*/}"
    done
    family "$2$tagged" "$ended"
    [ "$found" != ' ' ] || break
    kill -9 $found
    count=${count:-$found}
  done
  set -- $count
  echo $#
}

# become_helper TAG [strays]: makes this shell sweep when its input ends, as it does if we die.
become_helper() {
  helper_tag=$1 helper_mode=${2-}
  exec 9</dev/null
  trap 'exec 9<&-; sweep "$helper_tag" "" "" "$helper_mode" >/dev/null' EXIT
  trap exit HUP INT TERM PIPE
}

stop_helping() {
  exec 9<&-
  trap - EXIT HUP INT TERM PIPE
}

# send_signal SIGNAL PID one|tree [TAG]: fails if there is no such process, or if it lacks the tag.
send_signal() {
  [ -z "${4-}" ] || grep -qs "$4" "/proc/$2/environ" || return
  if [ "$3" = one ]; then
    kill "-$1" "$2"
    return
  fi
  family "$2" ''
  # The named process goes first, or it might see its children die and exit as if by itself.
  kill "-$1" "$2"
  for each in $found; do [ "$each" = "$2" ] || kill "-$1" "$each"; done
  [ "$found" != ' ' ]
}
