# Starts a shell in a project's container, and tells keeper.sh that the container is in use.
kill -USR1 1
# A user with no account gets a home that can be written.
[ "${HOME:-/}" != / ] || export HOME=/tmp
exec sh
