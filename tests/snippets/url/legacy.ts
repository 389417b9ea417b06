import assert from "node:assert/strict";
import url from "node:url";

const parsed = url.parse(" HTTP://u%40:p@Bücher.example:8080/a b?x=1&x=2#top", true);
assert.equal(parsed.href, "http://u%40:p@xn--bcher-kva.example:8080/a%20b?x=1&x=2#top");
assert.deepEqual([parsed.auth, parsed.port, parsed.query.x], ["u@:p", "8080", ["1", "2"]]);
assert.throws(() => url.parse("http://host:port/"), { code: "ERR_INVALID_ARG_VALUE" });
assert.equal(url.format({ protocol: "https", hostname: "::1", pathname: "a", query: { b: 1 } }), "https://[::1]/a?b=1");
assert.equal(url.resolve("http://a/b/c/d?q", "../e#f"), "http://a/b/e#f");
assert.equal(url.resolve("a/b", "../../c"), "../c");

const standard = new URL("https://u:p@bücher.example:8/x?y#z");
assert.equal(url.format(standard, { unicode: true, auth: false, fragment: false }), "https://bücher.example:8/x?y");
const { port, path, auth } = url.urlToHttpOptions(standard);
assert.deepEqual([port, path, auth], [8, "/x?y", "u:p"]);
assert.equal(url.domainToUnicode(url.domainToASCII("中文.com")), "中文.com");
assert.equal(url.domainToASCII("a b"), "");
