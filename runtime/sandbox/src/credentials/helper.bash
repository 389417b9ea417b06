#!/usr/bin/env bash
# Runs in the jail as git's credential helper, as git's gpg, as ssh and as ssh-keygen.
# It asks the supervisor, and decides nothing. The supervisor adds a line that sets these.
: "${port:?} ${authorization:?} ${gpg?} ${restricted:?}"

# Sends a request on descriptor 3, and reads the head of the reply. It fails unless the supervisor has agreed.
request() {
  local LC_ALL=C status line
  exec 3<>"/dev/tcp/127.0.0.1/$port" || return
  printf '%s HTTP/1.0\r\nproxy-authorization: %s\r\ncontent-length: %d\r\n\r\n%s' "$1" "$authorization" "${#2}" "$2" >&3
  read -r _ status _ <&3
  while read -r line <&3 && [[ $line != $'\r' ]]; do :; done
  [[ $status == 200 ]]
}

credential() {
  local question
  IFS= read -r -d '' question
  if [[ $1 == get ]] && request 'POST /git-credential' "$question"; then cat <&3; fi
}

sign() {
  local object
  [[ ${2-} == -bsau ]] || exec "$gpg" "$@"
  IFS= read -r -d '' object
  request 'POST /gpg-signature' "$3"$'\n'"$object" || { cat <&3 >&2; return 1; }
  cat <&3
  # Git looks for this line of gpg's.
  printf '\n[GNUPG:] SIG_CREATED \n' >&2
}

tunnel() {
  local host=$1
  [[ $host != *:* ]] || host="[$host]"
  request "CONNECT $host:$2" '' || { cat <&3 >&2; return 1; }
  # This process reads the server, so that ssh sees the end of the connection.
  cat <&0 >&3 2>/dev/null &
  exec cat <&3
}

# Sets `real` to the program that this script stands before.
find_real() {
  while read -r real && [[ $real -ef $0 ]]; do :; done < <(type -aP "${0##*/}")
  [[ $real ]] || { echo "${0##*/}: command not found" >&2; exit 127; }
}

key_tool() {
  find_real
  # The agent lists its keys for signing only on this socket, so that nothing else leads to that question.
  if [[ " $* " == *' -Y sign '* ]]; then SSH_AUTH_SOCK+=.sign; fi
  exec "$real" "$@"
}

secure_shell() {
  local key value host='' host_port='' settings options=()
  find_real
  while read -r key value; do
    case $key in
      hostname) host=$value ;;
      port) host_port=$value ;;
    esac
  done < <("$real" -F none -G "$@" 2>/dev/null </dev/null)
  if [[ $host ]] && request 'POST /ssh-settings' "$host $host_port" && read -r settings <&3; then
    options=(-F "$settings")
    if $restricted; then options+=(-o "ProxyCommand $(printf %q "$0") --tunnel %h %p"); fi
  fi
  exec "$real" "${options[@]}" "$@" 3<&-
}

case ${0##*/}:${1-} in
  git-credential:*) credential "$@" ;;
  gpg:*) sign "$@" ;;
  ssh:--tunnel) tunnel "$2" "$3" ;;
  ssh:*) secure_shell "$@" ;;
  ssh-keygen:*) key_tool "$@" ;;
esac
