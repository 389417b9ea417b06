# Turns the shell into a connection to `port` on loopback. `hex` is the port as the kernel lists it.
if grep -qsE "^ *[0-9]+: (0+|(0+FFFF0000)?0100007F):$hex 0+:0000 0A" /proc/net/tcp /proc/net/tcp6; then
  address=127.0.0.1
elif grep -qE "^ *[0-9]+: 0+1000000:$hex 0+:0000 0A" /proc/net/tcp6; then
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
    exec cat <&3' "$address" "$port"
elif command -v nc >/dev/null; then
  frame P
  exec nc "$address" "$port"
else
  frame F
fi
