import assert from "node:assert/strict";
import { inspect } from "node:util";

const url = "http://localhost/a%20b?c#d";
const controller = new AbortController();
const first = new Request("http://LOCALHOST:80/a b?c#d", {
  method: "post",
  body: "x",
  headers: { A: "1" },
  redirect: "manual",
  signal: controller.signal,
});
assert.deepEqual([first.url, first.method, first.redirect, first.mode], [url, "POST", "manual", "cors"]);
const clone = first.clone();
const second = new Request(first, { method: "PUT" });
second.headers.set("a", "2");
assert.deepEqual([first.bodyUsed, second.bodyUsed, first.headers.get("a")], [true, false, "1"]);
assert.deepEqual([await second.text(), await clone.text()], ["x", "x"]);
assert.throws(() => new Request(first), /has already been used/);
const signals = [first.signal, second.signal];
controller.abort("why");
assert.deepEqual([...signals, clone.signal].map(({ reason }) => reason).join(), "why,why,why");

for (const [init, message] of [
  [{ body: "x" }, "Request with GET/HEAD method cannot have body."],
  [{ method: "a b" }, "'a b' is not a valid HTTP method."],
  [{ method: "connect" }, "'connect' HTTP method is unsupported."],
  [{ method: "POST", body: new ReadableStream() }, "RequestInit: duplex option is required when sending a body."],
  [{ redirect: "x" }, /x is not an accepted type. Expected one of follow, manual, error./],
  [{ signal: 1 }, /to be an instance of AbortSignal/],
]) {
  assert.throws(() => new Request(url, init), { name: "TypeError", message });
}
assert.throws(() => new Request("/path"), { message: "Failed to parse URL from /path" });
assert.throws(() => new Request("http://a:b@localhost/"), /includes credentials/);

const json = Response.json({ a: 1 }, { status: 201, statusText: "Made", headers: { b: "2" } });
assert.deepEqual([json.ok, json.status, json.statusText], [true, 201, "Made"]);
assert.deepEqual(Object.fromEntries(json.headers), { b: "2", "content-type": "application/json" });
assert.deepEqual(await json.json(), { a: 1 });
const moved = Response.redirect(url, 308);
assert.deepEqual([moved.status, moved.headers.get("location"), moved.body], [308, url, null]);
assert.throws(() => Response.redirect(url, 200), RangeError);
assert.throws(() => Response.json(undefined), { message: "Value is not JSON serializable" });
assert.throws(() => new Response("", { status: 199 }), RangeError);
assert.throws(() => new Response("", { status: 204 }), /Invalid response status code 204/);

class Teapot extends Response {}
assert.equal(await new Teapot("tea", { status: 418 }).text(), "tea");

assert.equal(
  inspect(Response.error()),
  `Response {
  status: 0,
  statusText: '',
  headers: Headers {},
  body: null,
  bodyUsed: false,
  ok: false,
  redirected: false,
  type: 'error',
  url: ''
}`,
);
assert.match(inspect(new Request(url)), /^Request {\n {2}method: 'GET',\n.*signal: AbortSignal { aborted: false/s);
