# Each function prints the directory in which a run starts, by its real path, or fails.

# enter_directory PATH
enter_directory() { cd -P "$1" && pwd; }

# enter_sprite TOP PATH: makes TOP first, with sudo if it must, since a Sprite's user does not own /.
enter_sprite() {
  [ -d "$1" ] || mkdir -p "$1" || { sudo -n mkdir -p "$1" && sudo -n chown "$(id -u):$(id -g)" "$1"; } 2>/dev/null
  enter_beneath "$1" "$2"
}

# enter_beneath TOP PATH
enter_beneath() { cd "$1" && enter_directory "$2"; }

# enter_container PROJECT PATH: a container that names no directory may have the project mounted at its own path.
enter_container() {
  [ "$PWD" != / ] || cd "$1" 2>/dev/null || :
  enter_directory "$2"
}
