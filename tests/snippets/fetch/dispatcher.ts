import assert from "node:assert/strict";

/** Answers as undici does, with an empty piece whenever it is resumed. */
const dispatcher = {
  async dispatch({ method, path, body }, handler) {
    const controller = { abort() {}, pause() {}, resume: () => handler.onResponseData(controller, Buffer.alloc(0)) };
    handler.onRequestStart(controller);
    if (path === "/fail") return handler.onResponseError(controller, new Error("refused"));
    if (path === "/hang") return;
    controller.rawHeaders = ["x-seen", method, "x-seen", path].map((text) => Buffer.from(text));
    handler.onResponseStart(controller, 201, { "x-seen": [method, path] }, "Created");
    for await (const chunk of body ?? []) {
      await sleep(1);
      handler.onResponseData(controller, chunk);
    }
    handler.onResponseEnd(controller);
  },
};

const response = await fetch("http://127.0.0.1/a?b", { method: "POST", body: "sent", dispatcher });
assert.deepEqual([response.status, response.headers.get("x-seen"), await response.text()], [201, "POST, /a?b", "sent"]);
await assert.rejects(fetch("http://127.0.0.1/fail", { dispatcher }), { cause: new Error("refused") });

const controller = new AbortController();
const hanging = fetch("http://127.0.0.1/hang", { dispatcher, signal: controller.signal });
controller.abort();
await assert.rejects(hanging, { name: "AbortError" });

globalThis[Symbol.for("undici.globalDispatcher.2")] = dispatcher;
assert.equal((await fetch("http://127.0.0.1/")).status, 201);
