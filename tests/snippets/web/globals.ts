import assert from "node:assert/strict";
import buffer from "node:buffer";
import { once } from "node:events";
import { receiveMessageOnPort } from "node:worker_threads";

assert.deepEqual([atob, btoa], [buffer.atob, buffer.btoa]);
assert.ok(navigator instanceof Navigator && navigator.hardwareConcurrency > 0);
assert.equal(await buffer.resolveObjectURL(URL.createObjectURL(new Blob(["kept"]))).text(), "kept");
assert.deepEqual(await Array.fromAsync(new Blob(["é"]).textStream()), ["é"]);

sessionStorage.count = 1;
assert.deepEqual([sessionStorage.getItem("count"), Object.keys(sessionStorage)], ["1", ["count"]]);

const pooled = Buffer.from("shared");
assert.throws(() => structuredClone(pooled, { transfer: [pooled.buffer] }), { name: "DataCloneError" });

const { port1, port2 } = new MessageChannel();
port1.postMessage("taken");
assert.deepEqual([receiveMessageOnPort(port2), receiveMessageOnPort(port2)], [{ message: "taken" }, undefined]);
port1.postMessage({ heard: true });
// The run ends by itself, since no listener is left on the open port.
assert.deepEqual(await once(port2, "message"), [{ heard: true }]);

const cloned = structuredClone({ file: new File(["text"], "a.txt", { type: "text/plain" }) }).file;
assert.deepEqual([cloned.name, cloned.type, await cloned.text()], ["a.txt", "text/plain", "text"]);
assert.deepEqual(structuredClone(process.env), { ...process.env });
assert.throws(() => structuredClone(new URL("a:b")), { name: "DataCloneError" });

const emptyModule = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]);
const served = new Response(emptyModule, { headers: { "content-type": "application/wasm" } });
assert.ok((await WebAssembly.instantiateStreaming(served)).instance instanceof WebAssembly.Instance);
await assert.rejects(WebAssembly.compileStreaming(new Response("")), { code: "ERR_WEBASSEMBLY_RESPONSE" });
