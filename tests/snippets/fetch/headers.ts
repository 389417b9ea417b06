import assert from "node:assert/strict";
import { inspect } from "node:util";

const headers = new Headers({ "X-B": " 1\t", a: 2 });
headers.append("x-b", "3");
headers.append("Set-Cookie", "a=1");
headers.append("set-cookie", "b=2");
assert.deepEqual(
  [...headers],
  [
    ["a", "2"],
    ["set-cookie", "a=1"],
    ["set-cookie", "b=2"],
    ["x-b", "1, 3"],
  ],
);
assert.deepEqual(headers.getSetCookie(), ["a=1", "b=2"]);
assert.deepEqual(new Headers(headers).getSetCookie(), ["a=1", "b=2"]);
assert.equal(headers.get("SET-COOKIE"), "a=1, b=2");
assert.equal(headers.get("absent"), null);
assert.equal(inspect(headers), "Headers { 'X-B': '1, 3', a: '2', 'Set-Cookie': 'a=1, b=2' }");
assert.equal(String(headers), "[object Headers]");
assert.equal(String(headers.keys()), "[object Headers Iterator]");

const cookies = new Headers(new Map([["cookie", "a=1"]]));
cookies.append("Cookie", "b=2");
assert.equal(cookies.get("cookie"), "a=1; b=2");

const seen = [];
headers.forEach((_, name) => {
  seen.push(name);
  headers.delete("set-cookie");
});
assert.deepEqual(seen, ["a", "x-b"]);
assert.deepEqual(headers.values().toArray(), ["2", "1, 3"]);

const refused = (make, message) => assert.throws(make, { name: "TypeError", message });
refused(() => new Headers({ "a b": "1" }), 'Headers.append: "a b" is an invalid header name.');
refused(() => headers.set("a", "b\r\nc: d"), /is an invalid header value/);
refused(() => headers.set("a", "✓"), /index 0 has a value of 10003/);
refused(() => headers.set("a"), "Headers.set: 2 arguments required, but only 1 found.");
refused(() => new Headers([["a"]]), /to be length 2, found 1/);
refused(() => new Headers(null), /could not be converted/);
refused(() => Response.error().headers.set("a", "b"), "immutable");
