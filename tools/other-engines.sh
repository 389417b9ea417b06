# Sourced by with-docker: the engines besides the Docker of this machine's Debian.
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # with-docker sets and reads the variables.

# conda NAME PACKAGE...: prints where those packages of conda-forge are. They cannot be moved once installed.
conda() {
  local prefix=$cache/conda-$1
  command -v micromamba >/dev/null || { echo "Install micromamba, to fetch ${*:2} from conda-forge." >&2; exit 1; }
  if [[ $(cat "$prefix/asked" 2>/dev/null) != "${*:2}" ]]; then
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "${@:2}" >&2
    echo "${*:2}" >"$prefix/asked"
  fi
  echo "$prefix"
}

# The client looks for buildx only in the user's home, which tests replace, and in the system's directories.
use_current_client() {
  client=$(conda client docker-cli=29.5.2 docker-buildx=0.34.1)/bin
  mkdir -p "$directory/lib/docker/cli-plugins"
  ln -s "$client/docker-buildx" "$directory/lib/docker/cli-plugins/"
  # shellcheck disable=SC2016 # The inner shell expands it.
  around=(unshare --mount sh -c 'mount -t overlay -o "lowerdir=$0:/usr/local/lib" overlay /usr/local/lib && exec "$@"' "$directory/lib")
}

make_current() {
  mkdir -p "$1"/usr/{bin,sbin,lib,lib64}
  ln -s usr/{bin,sbin,lib,lib64} "$1"
  suite=unstable unpack_packages --with-dependencies "$1" docker.io containerd runc tini dash coreutils libc-bin
}

# It needs its own release's libraries, so it gets that release's /usr.
describe_current() {
  local root
  root=$(cached current "$(date +%Y%m)" make_current)
  use_current_client
  describe_docker /usr/bin/tini-static "$@"
  prepare+=" && mount --bind '$root/usr' /usr"
}

describe_remapped() {
  chmod 711 "$directory"
  mkdir "$directory/etc"
  echo nobody:200000:65536 | tee "$directory/etc/subuid" >"$directory/etc/subgid"
  prepare+=" && mount -t overlay -o 'lowerdir=$directory/etc:/etc' overlay /etc"
  describe_current '"userns-remap": "nobody:nogroup"'
}

make_catatonit() { unpack_packages "$1" catatonit; }

describe_podman() {
  local prefix init processes
  processes=$(ulimit -Hu | sed s/unlimited/-1/)
  prefix=$(conda podman podman=5.8.2)
  init=$(cached catatonit 1 make_catatonit)/usr/bin
  use_current_client
  mkdir "$directory/etc"
  cp -r "$prefix/etc/containers" "$directory/etc/"
  cat >"$directory/containers.conf" <<-TOML
	[containers]
	netns = "none"
	# It would raise them, which not every root may.
	default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$processes:$processes"]
	log_driver = "k8s-file"
	seccomp_profile = "$prefix/share/containers/seccomp.json"
	[engine]
	cgroup_manager = "cgroupfs"
	events_logger = "file"
	lock_type = "file"
	runtime = "runc"
	conmon_path = ["$prefix/bin/conmon"]
	helper_binaries_dir = ["$prefix/lib/podman", "$init"]
	tmp_dir = "$directory/tmp"
	[engine.runtimes]
	# With runc 1.4, the limit of 0 processes by which Docker's client means none lets nothing fork.
	runc = ["$engine/usr/sbin/runc"]
	[network]
	network_backend = "netavark"
	network_config_dir = "$directory/networks"
	TOML
  printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "%s"\n' "$directory"/{data,run} >"$directory/storage.conf"
  prepare+=" && mount -t overlay -o 'lowerdir=$directory/etc:/etc' overlay /etc"
  # It searches dpkg's lists whenever it describes itself, which would take most of the tests' time.
  private+=(/run/containers /run/libpod /run/runc /var/lib/containers /var/lib/dpkg)
  daemon_command=(env "PATH=$prefix/bin:$PATH" "CONTAINERS_CONF=$directory/containers.conf"
    "CONTAINERS_STORAGE_CONF=$directory/storage.conf" podman system service --time 0 "$PI_RUN_CODE_TEST_DOCKER")
}
