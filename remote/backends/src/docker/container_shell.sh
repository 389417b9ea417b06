# Starts a shell in a container's working directory, which is $0, and makes that directory if it is missing.
# shellcheck disable=SC2164 # A shell that stays in / is better than none.
{ cd "${0:-/}" || { mkdir -p "$0" && cd "$0"; }; } 2>/dev/null
exec sh
