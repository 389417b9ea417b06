# The first process of a project's container. It ends, and the container with it, once no shell has
# been open for $1 steps of $2 seconds. A new shell sends USR1, since it may come and go within a step.
trap 'idle=0' USR1
trap exit TERM
idle=0
while [ "$idle" -lt "$1" ]; do
  sleep "$2" &
  while ! wait $! && kill -0 $! 2>/dev/null; do :; done
  idle=$((idle + 1))
  for stat in /proc/[0-9]*/stat; do
    # What the engine starts has no parent here.
    read -r row <"$stat" && case $row in "1 "*) ;; *") "?" 0 "*) idle=0 && break ;; esac
  done 2>/dev/null
done
