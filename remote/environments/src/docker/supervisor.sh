# The main process of a Docker environment. It keeps a keeper for each service that is not stopped, and
# looks again on SIGUSR1. It follows paths.sh and processes.sh, which says why it must not use `read`.
# shellcheck disable=SC2154 # Those two set the variables.

# keep NAME: runs the service, and again whenever it ends.
keep() {
  restarts=0 pause=0 status=-
  while [ ! -e "$services/$1/stopped" ] && [ -e "$services/$1/run" ]; do
    began=$(date +%s)
    PI_RUN_CODE_SERVICE=$1/ sh "$services/$1/run" </dev/null >>"$logs/$1.log" 2>&1 &
    tell "$1" "running $! $restarts $status"
    wait $!
    status=$?
    tell "$1" "failed - $restarts $status"
    # What it left behind might hold its port.
    end_tree "PI_RUN_CODE_SERVICE=$1/"
    [ $(($(date +%s) - began)) -lt 30 ] || pause=0
    if [ $pause = 0 ]; then tick; else sleep $pause; fi
    pause=$((pause >= 8 ? 15 : pause * 2 + 1)) restarts=$((restarts + 1))
  done
}

tell() { echo "$2" >"$state/$1.new" && mv "$state/$1.new" "$state/$1.state"; }

# ensure NAME: after those that it needs.
ensure() {
  case $seen in *" $1 "*) return ;; esac
  seen="$seen$1 "
  [ ! -e "$services/$1/stopped" ] && [ -e "$services/$1/run" ] || return
  # shellcheck disable=SC2013 # The names are words on one line.
  for need in $(cat "$services/$1/needs"); do ensure "$need"; done
  log=$logs/$1.log
  # The service appends, so its log can be cut beneath it.
  if [ -f "$log" ] && [ "$(wc -c <"$log")" -gt 10000000 ]; then cp "$log" "$log.1" && : >"$log"; fi
  # shellcheck disable=SC2034 # tree_lives reads it.
  tree=$(cat "$state/$1.keeper") && tree_lives && return
  end_tree "PI_RUN_CODE_SERVICE=$1/"
  keep "$1" &
  echo $! >"$state/$1.keeper"
} 2>/dev/null

trap 'asked=1; [ -z "$sleeper" ] || kill -KILL $sleeper' USR1
trap 'kill -TERM -1 2>/dev/null; end_tree PI_RUN_CODE_SERVICE=; exit 0' TERM INT
rm -rf "$state"
mkdir -p "$state" "$logs"
echo $$ >"$state/supervisor"
while :; do
  asked='' seen=' '
  for directory in "$services"/*; do ensure "${directory##*/}"; done
  sleep 30 &
  sleeper=$!
  [ -n "$asked" ] || wait $sleeper
  kill -KILL $sleeper 2>/dev/null
  sleeper=
done
