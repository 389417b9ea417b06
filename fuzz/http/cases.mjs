// Makes damaged HTTP messages. A seed always gives the same case, on either engine.

const METHODS = ["GET", "POST", "POST", "PUT", "HEAD", "OPTIONS", "M-SEARCH", "QUERY"];
const TARGETS = ["/", "/a?b#c", "*", "http://c:1/d", "http://u@c?d"];
const VERSIONS = ["1.1", "1.1", "1.1", "1.1", "1.0", "2.0", "0.9"];
const STATUSES = ["200 OK", "200 OK", "200", "404 ", "204 No", "304 No", "205 No", "100 Continue", "103 Hints"];
const FIELDS = [
  ...["close", "keep-alive", "a, close", "keep-alive, b", "upgrade", "close\t"].map((value) => `Connection: ${value}`),
  ...["0", "5", "05", "5 ", "5\t", "5, 5", "+5", ""].map((value) => `Content-Length: ${value}`),
  ...["chunked", "gzip", "gzip, chunked", "chunked, gzip", "Chunked ", "chunked\t", "chunked,", ""].map(
    (value) => `Transfer-Encoding: ${value}`,
  ),
  "Proxy-Connection: close",
  "Upgrade: x",
  "A: b\r\n c",
  "Empty:",
];
const BODIES = [
  "\r\n",
  "Content-Length: 5\r\n\r\nab\r\nc",
  "\r\n1\r\nx\r\n0\r\n\r\n",
  "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
  'Transfer-Encoding: chunked\r\n\r\n2;a=b;c="d\\"e"\r\nxy\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n',
];
const NOISE = [...'\r\n \t:;,="\\/@#0f-\0\v\x7f\xa0\xff', "\r\n", "\r\n\r\n", "\r\n ", "ffffffffffffffff", ""];

export function caseOf(seed) {
  let state = seed;
  function below(limit) {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) % limit;
  }
  const oneOf = (items) => items[below(items.length)];
  const some = (limit, make) => Array.from({ length: below(limit) }, make).join("");

  const isRequest = below(3) > 0;
  function message() {
    const version = `HTTP/${oneOf(VERSIONS)}`;
    const start = isRequest ? `${oneOf(METHODS)} ${oneOf(TARGETS)} ${version}` : `${version} ${oneOf(STATUSES)}`;
    const body = oneOf(BODIES).replace("Sum: 1", (trailer) => (below(2) ? trailer : oneOf(FIELDS)));
    return `${start}\r\n${some(3, () => `${oneOf(FIELDS)}\r\n`)}${body}`;
  }
  let input = message() + some(3, message);
  for (let left = below(3); left > 0; left--) {
    const [at, from] = [below(input.length), below(input.length)];
    const added = oneOf([oneOf(NOISE), oneOf(NOISE), String.fromCharCode(below(256)), input.slice(from, from + 9)]);
    input = input.slice(0, at) + added + input.slice(at + below(3));
  }

  const [pieces, longest] = [[], oneOf([1, 4, 40])];
  for (let at = 0; at < input.length; at += pieces.at(-1).length) pieces.push(input.slice(at, at + 1 + below(longest)));
  const httpValidation = oneOf(["strict", "strict", "strict", "relaxed", "insecure"]);
  return { isRequest, input, pieces, options: { httpValidation, maxHeaderSize: below(8) ? 16384 : 64 } };
}
