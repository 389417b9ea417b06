# The first program in a terminal. It reads its script from there, since a URL or an argument would show secrets.
stty -echo 2>/dev/null
printf '\006'
encoded=
while read -r line || exit 125; [ "$line" != . ]; do encoded=$encoded$line; done
stty echo 2>/dev/null
eval "$(printf %s "$encoded" | base64 -d)"
