# Sourced by the scripts that make the tests' engines and images: Debian's packages, unpacked but not installed.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pi-run-code/docker

# cached NAME VERSION MAKER: prints the directory that `MAKER DIRECTORY` filled, now or earlier.
cached() (
  set -euo pipefail
  made=$cache/$1-$2
  mkdir -p "$cache"
  exec 9>"$cache/$1.lock"
  flock 9
  if [[ ! -d $made ]]; then
    rm -rf "$cache/$1"-*
    mkdir "$made.partial"
    "$3" "$made.partial" >&2
    mv "$made.partial" "$made"
  fi
  echo "$made"
)

# [suite=unstable] unpack_packages [--with-dependencies] DIRECTORY PACKAGE...
unpack_packages() (
  set -euo pipefail
  command -v apt-get >/dev/null || { echo "The tests' engine and images are made with Debian's apt-get, which is missing." >&2; exit 1; }
  downloads=$(mktemp -d)
  trap 'rm -rf "$downloads"' EXIT
  # Lists of its own, so the machine's are left alone, and as if nothing were installed.
  lists=$cache/${suite:+$suite.}lists
  mkdir -p "$lists/partial"
  apt=(apt-get -qq -o "Dir::State::lists=$lists" -o Dir::State::status=/dev/null -o "Dir::Cache::archives=$downloads"
    -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
  if [[ ${suite:-} ]]; then
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$downloads/sources.list"
    apt+=(-o "Dir::Etc::sourcelist=$downloads/sources.list" -o Dir::Etc::sourceparts=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  fi
  [[ $(find "$lists/updated" -mmin -60 2>/dev/null) ]] || { "${apt[@]}" update && touch "$lists/updated"; }
  fetch=(download)
  [[ $1 != --with-dependencies ]] || { fetch=(install --yes --download-only --no-install-recommends) && shift; }
  (cd "$downloads" && "${apt[@]}" "${fetch[@]}" "${@:2}")
  for package in "$downloads"/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$1"
  done
)
