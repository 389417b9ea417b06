# Reads and writes commits for a transfer. It follows files.sh.
# shellcheck disable=SC2154 # That file sets $scratch.

has_commit() { git rev-parse -q --verify "$1^{commit}" >/dev/null; }

# describe_repository [BRANCH]: prints lines of "KEY VALUE", and nothing if there is no git.
describe_repository() {
  has_git || return 0
  echo "git yes"
  [ -e .git ] || return 0
  format=$(git rev-parse --show-object-format) || exit
  echo "format $format"
  echo "branch $(git symbolic-ref -q HEAD | sed -n 's,^refs/heads/,,p')"
  ! git config --get-regexp '^(remote\..*\.promisor|extensions\.partialclone)$' >/dev/null || echo "partial yes"
  ! has_commit MERGE_HEAD || echo "merging yes"
  ! has_commit "refs/heads/${1-}" || echo "namesake $(git rev-parse "refs/heads/$1")"
  ! has_commit HEAD || git rev-list -n 1000 HEAD -- | sed 's/^/ancestor /'
  git for-each-ref --count=1000 --sort=-committerdate --format='tip %(objectname)' refs/heads refs/remotes
  shallow=$(git rev-parse --git-path shallow)
  [ ! -e "$shallow" ] || sed 's/^/shallow /' "$shallow"
}

# list_known: prints those of the ids on its input that are commits here.
list_known() { git cat-file --batch-check='%(objecttype) %(objectname)' | sed -n 's/^commit //p'; }

# list_unreached COMMIT...: prints those that nothing here leads to, such as the commits of a pull that was undone.
list_unreached() {
  for commit do [ -z "$(git rev-list -n 1 "$commit" --not --all)" ] || echo "$commit"; done
}

# list_moved FROM TO: prints the files that differ between two commits. An empty FROM stands for none.
list_moved() { git diff-tree -r -z --name-only "${1:-$(git hash-object -t tree /dev/null)}" "$2"; }

# print_common COMMIT COMMIT...: prints the newest ancestor that the first shares with any other.
print_common() { git merge-base "$@" || [ $? = 1 ]; }

# list_changed COMMIT: prints the files that differ from it.
list_changed() { git diff -z --name-only --no-renames --no-ext-diff --ignore-submodules "$1" --; }

list_committed() { git ls-tree -z -r --name-only "$1"; }

# find_touching PATH...: prints a commit of the range on its input that changes one of the paths.
find_touching() { git --literal-pathspecs rev-list -n 1 --full-history --stdin -- "$@"; }

count_commits() { git rev-list --count --stdin; }

pack_commits() { git pack-objects -q --revs --stdout; }

# store_commits COMMIT FORMAT [--strict]: adds the delivery's objects, and makes sure that nothing of the commit is missing.
store_commits() {
  [ -e .git ] || git init -q --object-format="$2" || exit
  [ ! -s "$scratch/shallow" ] || cat "$scratch/shallow" >>"$(git rev-parse --git-path shallow)" || exit
  [ ! -e "$scratch/pack" ] || git index-pack --stdin ${3:+"$3"} <"$scratch/pack" >/dev/null || exit
  git rev-list --objects --quiet "$1^{commit}" --not --all || fail "the commits did not arrive whole"
}

# expect_head COMMIT: an empty one stands for none.
expect_head() {
  [ "$(git rev-parse -q --verify HEAD)" = "$1" ] || fail "HEAD moved during the transfer; try again"
}

# expect_step FROM TO DIGEST: fails unless the commits are what the environment has said of them.
expect_step() {
  untrue="commit $2 is not as the environment has described it"
  [ -z "$1" ] || git merge-base --is-ancestor "$1" "$2" || fail "$untrue"
  [ "$(list_moved "$1" "$2" | sha256sum)" = "$3  -" ] || fail "$untrue"
}

# Without its filter, a file that LFS or git-crypt keeps would look changed, and be committed as it is on disk.
overlook_filtered() {
  git config --get-regexp '^filter\.' >/dev/null ||
    git ls-files -z -- . ':(exclude,attr:!filter)' | git update-index -z --assume-unchanged --stdin
}

# follow COMMIT [BRANCH]: moves HEAD and the index, and leaves the files. What is staged for other paths stays staged.
follow() {
  before=$(git rev-parse -q --verify HEAD)
  if [ -n "${2-}" ]; then
    git update-ref -m "pi-run-code: transfer" "refs/heads/$2" "$1" && git symbolic-ref HEAD "refs/heads/$2"
  else
    git update-ref -m "pi-run-code: transfer" --no-deref HEAD "$1"
  fi || return
  if [ -z "$before" ]; then
    git read-tree "$1"
  else
    list_moved "$before" "$1" >"$scratch/moved" || return
    [ ! -s "$scratch/moved" ] || git --literal-pathspecs reset -q --pathspec-from-file="$scratch/moved" --pathspec-file-nul
  fi && echo "branch ${2:-HEAD}"
}

# put_on_branch COMMIT BRANCH: a branch of that name is only ever moved forward. If it cannot be, another is made.
put_on_branch() {
  for branch in "$2" "$2-$(printf %.8s "$1")"; do
    ! has_commit "refs/heads/$branch" || git merge-base --is-ancestor "refs/heads/$branch" "$1" || continue
    git branch -q -f -- "$branch" "$1" && echo "branch $branch" && return
  done
  return 1
}

# snapshot PARENT MESSAGE: prints a commit of the working tree, which is the parent itself if nothing differs.
snapshot() {
  make_scratch
  cp -p "$(git rev-parse --git-path index)" "$scratch/index" 2>/dev/null
  tree=$(export GIT_INDEX_FILE="$scratch/index" && git add -A >&2 && git write-tree) || exit
  [ "$tree" != "$(git rev-parse "$1^{tree}")" ] || { git rev-parse "$1" && return; }
  git -c user.useConfigOnly=true var GIT_AUTHOR_IDENT >/dev/null 2>&1 ||
    export GIT_AUTHOR_NAME=pi-run-code GIT_AUTHOR_EMAIL='' GIT_COMMITTER_NAME=pi-run-code GIT_COMMITTER_EMAIL=''
  git commit-tree --no-gpg-sign -p "$1" -m "$2" "$tree"
}

# begin_task: prints HEAD, and a commit of the working tree. It prints nothing if there is no commit.
begin_task() {
  has_git && [ -e .git ] && has_commit HEAD || return 0
  git rev-parse HEAD && snapshot HEAD "Uncommitted work from before the task"
}

# copy_for_task ID: prints the directory of a new copy of this one, with its ignored files.
copy_for_task() {
  copy=${HOME:-/tmp}/.local/share/pi-run-code/v1/tasks/$1
  # Given ".", some versions of uutils copy the directory into the target, not onto it.
  mkdir -p "${copy%/*}" && cp -a "$(pwd -P)" "$copy" && printf %s "$copy"
}

remove_copy() { cd / && chmod -R u+w "$1" && rm -rf "$1"; }

# end_task HEAD START MESSAGE: prints a commit of the working tree, after any that the task has made itself.
end_task() {
  if [ "$(git rev-parse HEAD)" = "$1" ]; then snapshot "$2" "$3"; else snapshot HEAD "$3"; fi
}

# print_diff FROM TO BYTES
print_diff() { git diff --no-ext-diff --no-color --stat --patch "$1" "$2" -- | head -c "$3"; }
