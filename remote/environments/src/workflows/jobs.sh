# Commands that run detached, each with a directory for its input, log and status. Needs processes.sh.
jobs=${HOME:-/tmp}/.local/share/pi-run-code/v1/jobs

# job_start ID DIRECTORY COMMAND-BYTES INPUT-BYTES [SHELL-OPTION]: reads the command, then its input.
# However often it is called, the command starts once.
job_start() {
  job=$jobs/$1
  (umask 077 && mkdir -p "$job") && mkdir -p "$2" && cd "$2" || exit
  new=$job/new.$$
  cat >"$new" && [ "$(wc -c <"$new")" -eq $(($3 + $4)) ] || exit
  head -c "$3" "$new" >"$new.part" && mv "$new.part" "$job/command" || exit
  tail -c "+$(($3 + 1))" "$new" >"$new.part" && mv "$new.part" "$job/input" && rm "$new" || exit
  : >>"$job/log"
  shell=$(command -v bash) || shell='sh'
  cat >"$new" <<'RUNNER' && mv "$new" "$job/runner" || exit
job=${0%/*} rounds=0
mkdir "$job/started" || exit
echo $$ >"$job/pid"
# A Sprite pauses when nobody talks to it, unless a task holds it.
hold() { sprite-env curl "/v1/tasks/${job##*/}" "$@"; }
[ -S /.sprite/api.sock ] && while sleep 2 && [ ! -e "$job/status" ]; do
  [ $(((rounds += 1) % 30)) != 1 ] || { : >"$job/held" && hold -X PUT -d '{"expire":"3m"}'; }
done &
"$1" $2 "$job/command" <"$job/input" >>"$job/log" 2>&1
echo $? >"$job/status.new" && mv "$job/status.new" "$job/status"
wait
[ ! -e "$job/held" ] || hold -X DELETE
RUNNER
  # shellcheck disable=SC2012 # An id is a plain word, and only ls sorts by time.
  for old in $(ls -t "$jobs" | tail -n +201); do [ ! -s "$jobs/$old/status" ] || rm -rf "${jobs:?}/$old"; done
  set -- env "PI_RUN_CODE_JOB=$1/" sh "$job/runner" "$shell" "${5-}"
  # Out of our process group, which ends with the connection.
  if command -v setsid; then
    (setsid "$@" &)
  elif [ "$shell" != sh ]; then
    "$shell" -c 'set -m; "$@" &' bash "$@"
  else
    (trap '' HUP && "$@" &)
  fi </dev/null >/dev/null 2>&1
  ticks=0
  until [ -s "$job/pid" ]; do
    [ $((ticks += 1)) -le 600 ] || exit 1
    sleep 0.02 2>/dev/null || sleep 1
  done
}

# Sets $state to an exit status, or to running, cancelled, lost or missing.
job_state() {
  job=$jobs/$1 state=missing pid=
  [ -d "$job" ] || return 0
  state=lost
  # After a restart, the number may be another process's.
  { read -r pid <"$job/pid" && grep -q "$1" "/proc/$pid/cmdline" && state=running; } 2>/dev/null
  [ ! -s "$job/status" ] || read -r state <"$job/status"
}

# job_poll ID OFFSET LIMIT TICKS: waits for the end, and prints "STATE SIZE", then the log from OFFSET, or its last LIMIT bytes.
job_poll() {
  job_state "$1"
  ticks=0
  while [ "$state" = running ] && [ $((ticks += 1)) -le "$4" ]; do
    [ -s "$job/status" ] || tick
    [ ! -s "$job/status" ] || break
  done
  [ "$state" != running ] || job_state "$1"
  size=$(($(wc -c <"$job/log" || echo 0)))
  echo "$state $size"
  from=$((size - $3 > $2 ? size - $3 : $2))
  [ "$from" -ge "$size" ] || tail -c "+$((from + 1))" "$job/log" | head -c "$((size - from))"
} 2>/dev/null

job_cancel() {
  job_state "$1"
  [ "$state" = running ] || return 0
  end_tree "PI_RUN_CODE_JOB=$1/" "$pid"
  echo cancelled >"$job/status"
  [ ! -e "$job/held" ] || sprite-env curl "/v1/tasks/$1" -X DELETE >/dev/null 2>&1 || :
}

# The newest first: "ID STATE COMMAND".
job_list() {
  # shellcheck disable=SC2012 # An id is a plain word, and only ls sorts by time.
  for id in $(ls -t "$jobs" 2>/dev/null | head -n 100); do
    job_state "$id"
    printf '%s %s %s\n' "$id" "$state" "$(head -n 1 "$job/command" | head -c 200)"
  done
}
