# Where a Docker environment keeps its services. What is running is noted in a tmpfs, so that neither a checkpoint
# nor a restart keeps it.
# shellcheck disable=SC2034 # The scripts that follow use them.
services=/var/lib/pi-run-code/v1/services logs=/var/log/pi-run-code state=/dev/shm/pi-run-code
