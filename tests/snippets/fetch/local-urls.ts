import assert from "node:assert/strict";
import { createHash } from "node:crypto";

for (const [url, type, text] of [
  ["data:,a%20b#c", "text/plain;charset=US-ASCII", "a b"],
  ["data:;charset=utf-8,é%", "text/plain;charset=utf-8", "é%"],
  ["data:Text/HTML ; base64,w6 k=", "text/html", "é"],
]) {
  const response = await fetch(url);
  assert.deepEqual([response.status, response.headers.get("content-type"), await response.text()], [200, type, text]);
}

const url = URL.createObjectURL(new Blob(["abcdef"], { type: "text/x" }));
const whole = await fetch(url);
assert.deepEqual(Object.fromEntries(whole.headers), { "content-length": "6", "content-type": "text/x" });
assert.equal(await whole.text(), "abcdef");
const some = await fetch(url, { headers: { range: "bytes=1-2" } });
assert.deepEqual([some.status, some.headers.get("content-range"), await some.text()], [206, "bytes 1-2/6", "bc"]);
URL.revokeObjectURL(url);

for (const refused of [url, "data:no-comma", "data:;base64,*", "file:///absent", "about:blank"]) {
  await assert.rejects(fetch(refused), { name: "TypeError", message: "fetch failed" });
}
await assert.rejects(fetch("data:,", { signal: AbortSignal.abort() }), { name: "AbortError" });

const integrity = `sha256-AAAA sha384-${createHash("sha384").update("abc").digest("base64")}`;
assert.equal(await (await fetch("data:,abc", { integrity })).text(), "abc");
await assert.rejects(fetch("data:,abd", { integrity }), ({ cause }) => cause.message === "integrity mismatch");
