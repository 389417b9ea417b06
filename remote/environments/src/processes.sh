# Finds and ends process trees with nothing but /proc, cat and grep, since an image may lack ps and setsid.
# Nothing here uses `read`: in busybox 1.38 it never returns once the shell has trapped a signal.

# find_tree MARK [PID...]: sets $tree to those processes, all whose environment holds MARK, and their descendants.
# shellcheck disable=SC2086 # A row is split into its fields.
find_tree() {
  mark=$1
  shift
  tree=" $* "
  # Not -F, with which busybox stops at the first NUL.
  for file in $([ -z "$mark" ] || grep -l "$mark" /proc/[0-9]*/environ 2>/dev/null); do
    file=${file#/proc/}
    tree="$tree${file%/environ} "
  done
  grown=1 table=$(cat /proc/[0-9]*/stat 2>/dev/null)
  set -f
  while [ -n "$grown" ]; do
    grown='' IFS='
'
    for stat in $table; do
      IFS=' '
      set -- ${stat##*) } - -
      # A name with a line break in it makes a row that starts with no id.
      case ${stat%% *} in *[!0-9]*) continue ;; esac
      case $tree in
        *" ${stat%% *} "*) ;;
        *" $2 "*) tree="$tree${stat%% *} " grown=1 ;;
      esac
    done
  done
  set +f
  unset IFS
}

# Drops from $tree what has ended, and fails if that is all of it.
tree_lives() {
  living=
  for member in $tree; do
    stat=$(cat "/proc/$member/stat") || continue
    case ${stat##*) } in Z*) ;; *) living="$living $member" ;; esac
  done 2>/dev/null
  tree=$living
  [ -n "$tree" ]
}

# A tenth of a second, where sleep can do that.
tick() { sleep 0.1 2>/dev/null || sleep 1; }

# end_tree MARK [PID...]: asks them to end, and kills them after five seconds.
# shellcheck disable=SC2086 # Lists of ids are split into words on purpose.
end_tree() {
  find_tree "$@"
  tree_lives || return 0
  kill -TERM $tree 2>/dev/null
  ticks=0
  while tree_lives && [ $((ticks += 1)) -le 50 ]; do tick; done
  find_tree "$1" $tree
  tree_lives && kill -KILL $tree 2>/dev/null
  return 0
}
