import assert from "node:assert/strict";
import punycode from "node:punycode";
import querystring from "node:querystring";

assert.deepEqual({ ...querystring.parse("a=1&a=b+c&&d&e=%zz%C3%A9") }, { a: ["1", "b c"], d: "", e: "%zzé" });
assert.deepEqual({ ...querystring.parse("a:1;b:2", ";", ":", { maxKeys: 1 }) }, { a: "1" });
assert.equal(querystring.stringify({ a: [1, "b c"], none: [], empty: null }), "a=1&a=b%20c&empty=");
assert.throws(() => querystring.escape("\ud800"), { code: "ERR_INVALID_URI" });
assert.equal(punycode.toASCII("mañana.com"), "xn--maana-pta.com");
