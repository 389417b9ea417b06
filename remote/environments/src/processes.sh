# Finds and ends process trees with nothing but /proc and grep, since an image may lack ps and setsid.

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
  grown=1
  while [ -n "$grown" ]; do
    grown=
    for file in /proc/[0-9]*/stat; do
      read -r stat <"$file" || continue
      set -- ${stat##*) }
      case $tree in
        *" ${stat%% *} "*) ;;
        *" $2 "*) tree="$tree${stat%% *} " grown=1 ;;
      esac
    done 2>/dev/null
  done
}

# Drops from $tree what has ended, and fails if that is all of it.
tree_lives() {
  living=
  for member in $tree; do
    read -r stat <"/proc/$member/stat" || continue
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
