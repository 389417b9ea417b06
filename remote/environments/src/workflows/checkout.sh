# Brings the working directory to $ref of $url, or with no $ref up to date on the branch that it is on.
# $mode is "gentle" (never loses work), "strict" (nor that, but fails unless it gets there) or "force".
set -eu
url=$1 ref=$2 mode=$3
export GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"
fail() { echo "$1" >&2 && exit 1; }
has() { git rev-parse -q --verify "$1^{commit}" >/dev/null; }
bare() { printf %s "$1" | sed -e 's|://[^/]*@|://|' -e 's|/*$||' -e 's|\.git$||'; }
command -v git >/dev/null || fail "git is not installed here; use an image that has it"

# Not `git clone`, which refuses a directory that has files.
[ -e .git ] || git init -q
present=$(git config --get remote.origin.url) || git remote add -- origin "$url"
if [ -n "$present" ] && [ "$(bare "$present")" != "$(bare "$url")" ]; then
  if has HEAD && [ "$mode" != force ]; then
    fail "$PWD is a clone of $(bare "$present"), not of $url; set bootstrap.repository or remoteCwd"
  fi
  git remote set-url -- origin "$url"
fi
git fetch --prune origin || fail "cannot fetch $url. The environment must reach it by itself: no credentials are sent there"

if [ -z "$ref" ] && has HEAD && [ "$mode" = gentle ]; then
  ref=$(git symbolic-ref -q --short HEAD) && has "refs/remotes/origin/$ref" || exit 0
elif [ -z "$ref" ]; then
  [ -n "$(git for-each-ref --count=1 refs/remotes/origin)" ] || { echo "Note: $url has no commits yet" && exit 0; }
  git remote set-head origin --auto >/dev/null || fail "$url has no default branch; set bootstrap.branch"
  ref=$(git symbolic-ref refs/remotes/origin/HEAD)
  ref=${ref#refs/remotes/origin/}
fi

force=
[ "$mode" != force ] || force=--force
head=refs/remotes/origin/$ref
if ! has "$head"; then
  # A tag or a commit. A local branch of that name is not what was asked for.
  case $ref in *[!0-9a-f]*) head=refs/tags/$ref ;; *) has "refs/tags/$ref" && head=refs/tags/$ref || head=$ref ;; esac
  has "$head" || { git fetch -q origin "$ref" 2>/dev/null && head=$(git rev-parse FETCH_HEAD); } ||
    fail "$url has no branch, tag or commit $ref; push it first"
  git checkout -q $force --detach "$head"
elif [ -n "$force" ] || ! has "refs/heads/$ref"; then
  git checkout -q $force -B "$ref" "$head"
else
  git checkout -q "$ref" --
  git merge -q --ff-only "$head" || echo "Note: $ref has changes of its own here, so it was not moved to origin/$ref"
fi
# What is ignored stays, so that dependencies need not be installed again.
[ -z "$force" ] || git clean -qffd
if [ "$mode" = strict ]; then
  { [ "$(git rev-parse HEAD)" = "$(git rev-parse "$head^{commit}")" ] && git diff --quiet HEAD; } ||
    fail "$PWD has changes of its own, so it is not $ref as it was pushed; use another environment"
fi
