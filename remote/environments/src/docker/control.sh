# What is done to a Docker environment's services from outside. It follows paths.sh and processes.sh.
# shellcheck disable=SC2154 # Those two set the variables.

await_supervisor() {
  ticks=0
  until [ -s "$state/supervisor" ]; do
    [ $((ticks += 1)) -le 300 ] || exit
    tick || exit
  done
}

# service_log NAME LINES
service_log() {
  for part in log.1 log; do tail -c 1000000 "$logs/$1.$part"; done | tail -n "$2"
}

# service_add NAME LENGTH NEEDS...: the input is the definition on one line, then the script that runs it.
service_add() {
  new=$services/.$1.$$ name=$1
  (umask 077 && mkdir -p "$new" && cat >"$new/input") && [ "$(wc -c <"$new/input")" -eq "$2" ] || exit
  shift 2
  head -n 1 "$new/input" >"$new/definition.json" && tail -n +2 "$new/input" >"$new/run" && echo "$@" >"$new/needs" || exit
  rm -rf "$new/input" "${services:?}/$name" && mv "$new" "$services/$name" || exit
}

wake() {
  [ -e "$services/$1/run" ] && case " $woken " in *" $1 "*) false ;; esac || return 0
  woken="$woken $1"
  rm -f "$services/$1/stopped"
  # shellcheck disable=SC2013 # The names are words on one line.
  for need in $(cat "$services/$1/needs"); do wake "$need"; done
}

# service_start NAME TICKS: prints its status if it ends within that many tenths of a second.
service_start() {
  service_stop "$1"
  woken='' ticks=0
  wake "$1"
  until [ -s "$state/$1.state" ]; do
    [ $((ticks += 1)) -le 300 ] || { echo "its supervisor does not answer; restart the container" >&2 && exit 1; }
    { read -r pid <"$state/supervisor" && kill -USR1 "$pid"; } 2>/dev/null
    tick
  done
  ticks=0
  while read -r _ _ _ status <"$state/$1.state" && [ "$status" = - ]; do
    [ $((ticks += 1)) -le "$2" ] || return 0
    tick
  done
  echo "$status"
}

service_stop() {
  : >"$services/$1/stopped" || exit
  keeper=
  { read -r keeper <"$state/$1.keeper"; } 2>/dev/null
  end_tree "PI_RUN_CODE_SERVICE=$1/" ${keeper:+"$keeper"}
  rm -f "$state/$1.keeper" "$state/$1.state"
}

service_delete() {
  service_stop "$1"
  rm -rf "${services:?}/$1"
}

# Two lines for each: "STATUS PID RESTARTS", and its definition.
service_list() {
  for directory in "$services"/*; do
    [ -e "$directory/run" ] || continue
    if [ -e "$directory/stopped" ]; then echo stopped; else cat "$state/${directory##*/}.state" 2>/dev/null || echo starting; fi
    cat "$directory/definition.json"
  done
}

# "PID COMMAND" for each process that the engine started for a client, except the one that we come from.
# shellcheck disable=SC2086 # A row is split into its fields.
session_list() {
  ours=$$
  while read -r stat <"/proc/$ours/stat" && set -- ${stat##*) } && [ "$2" != 0 ]; do ours=$2; done
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" || continue
    set -- ${stat##*) }
    pid=${stat%% *}
    if [ "$2" != 0 ] || [ "$pid" = 1 ] || [ "$pid" = "$ours" ]; then continue; fi
    # Our own clients start a bare shell, whose descendants say more.
    find_tree '' "$pid"
    for member in $tree; do
      command=$(tr '\000\n' '  ' <"/proc/$member/cmdline" | head -c 200)
      case $command in 'sh ' | '' | 'cat ' | 'dd bs='* | 'base64 '*) command='sh' ;; *) break ;; esac
    done
    printf '%s %s\n' "$pid" "$command"
  done 2>/dev/null
}
