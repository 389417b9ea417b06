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

# Prints a file of each process that the first one has adopted, unless a run is under way that they may belong to.
# A run's helper is a shell of the engine's, with descriptor 9 open. A relay ends by itself.
strays() {
  orphans=$(grep -lsE '\) [^Z] 1 [0-9]+ ([2-9]|[0-9]{2})' /proc/[0-9]*/stat)
  [ -n "$orphans" ] || return
  for file in $(grep -lsE '\) . 0 ' /proc/[0-9]*/stat); do [ ! -e "${file%/*}/fd/9" ] || return; done
  for file in $orphans; do grep -qs PI_RUN_CODE_RELAY "${file%/*}/environ" || echo "$file"; done
}

# sweep TAG RUNNING ENDED MORE: kills all that a run started, and prints how many that was. MORE prints
# a file of each further process.
sweep() {
  ended= count=
  # A number that is in use again is another's.
  for pid in $3; do [ -e "/proc/$pid" ] || ended="$ended $pid"; done
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    tagged=
    for file in $(grep -ls "$1" /proc/[0-9]*/environ; $4); do file=${file%/*} tagged="$tagged ${file##*/}"; done
    family "$2$tagged" "$ended"
    [ "$found" != ' ' ] || break
    kill -9 $found
    count=${count:-$found}
  done
  set -- $count
  echo $#
}
