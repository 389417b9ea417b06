# Sent to each shell first, after the definition of `frame`. POSIX sh, with coreutils or busybox.
export LC_ALL=C
exec 2>/dev/null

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

# launch COMMAND...
launch() {
  read -r pid _ </proc/self/stat
  frame P "$pid" >&3
  if command -v setsid >/dev/null; then exec setsid "$@" 3>&-; else exec "$@" 3>&-; fi
}

# family PIDS SESSIONS: sets `found` to those that live, with their descendants, groups and sessions.
family() {
  roots=" $1 " sessions=" $2 " found=' ' before= table=$(cat /proc/[0-9]*/stat)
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
is_stray() {
  for shell in $(grep -lsE '\) . 0 ' /proc/[0-9]*/stat); do [ ! -e "${shell%/*}/fd/9" ] || return; done
  ! grep -qs PI_RUN_CODE_RELAY "$1/environ"
}

# sweep TAG RUNNING ENDED [strays]: kills all that a run started, and prints how many that was.
sweep() {
  ended= count=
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
