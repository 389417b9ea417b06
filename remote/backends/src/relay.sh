# relay PORT HEX: turns the shell into a connection to that port on loopback. HEX is the port as the kernel lists it.
# shellcheck disable=SC2016 # It is bash that expands them.
relay() {
  if grep -qsE "^ *[0-9]+: (0+|(0+FFFF0000)?0100007F):$2 0+:0000 0A" /proc/net/tcp /proc/net/tcp6; then
    address=127.0.0.1
  elif grep -qE "^ *[0-9]+: 0+1000000:$2 0+:0000 0A" /proc/net/tcp6; then
    address=::1
  else
    address=
  fi
  if [ -z "$address" ]; then
    frame .
  elif command -v bash >/dev/null; then
    frame P
    # bash cannot close half a connection, so the server gets a while to finish its answer.
    exec env PI_RUN_CODE_RELAY=1 bash -c 'exec 3<>"/dev/tcp/$0/$1" 4<&0 || exit
      (cat <&4 >&3; sleep 5; kill $$) >/dev/null &
      exec cat <&3' "$address" "$1"
  elif command -v nc >/dev/null; then
    frame P
    exec nc "$address" "$1"
  else
    frame F
  fi
}
