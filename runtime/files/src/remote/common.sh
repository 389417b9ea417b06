# Every script about files begins with this. It ends at the first command that fails, whose complaint gives the errno.
set -e

fail() {
  echo "errno $1" >&2
  exit 1
}

# It is `stat` that says why a path leads nowhere.
must_exist() { [ -e "$1" ] || stat -L "$1"; }

must_be_absent() { if [ -e "$1" ] || [ -L "$1" ]; then fail 17; fi; }
