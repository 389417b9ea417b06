// `image()`: attaches a picture to the result.
import { loadBuiltin } from "../internal/builtins.ts";
import { bindOps } from "../internal/core.ts";
import { invalidArgType } from "../internal/errors.ts";
import { Buffer } from "../node/buffer/index.ts";

const ops = bindOps<{ op_image(bytes: Uint8Array): void }>();

function bytesOf(source: unknown): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw invalidArgType("bytesOrPath", ["string", "Buffer", "TypedArray", "ArrayBuffer", "URL"], source);
  }
  const base64 = /^data:[^,]*;base64,(.*)/s.exec(String(source))?.[1];
  if (base64 !== undefined) return Buffer.from(base64, "base64");
  return (loadBuiltin("fs") as typeof import("node:fs")).readFileSync(source);
}

export function image(bytesOrPath: unknown): void {
  ops.op_image(bytesOf(bytesOrPath));
}
