# The first process of a project's container. It ends, and the container with it, once no shell has
# been open for $1 steps of $2 seconds. A new shell sends USR1, since it may come and go within a step.
trap 'idle=0' USR1
trap exit TERM
idle=0
while [ "$idle" -lt "$1" ]; do
  sleep "$2" &
  while ! wait $! && kill -0 $! 2>/dev/null; do :; done
  idle=$((idle + 1))
  # What the engine starts has no parent here. After any trap, the `read` of busybox 1.38 would never return.
  if grep -qsE '^([2-9]|[0-9]{2,}) .*\) . 0 ' /proc/[0-9]*/stat; then idle=0; fi
done
