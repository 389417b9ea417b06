// WebAssembly from a Response, which is read whole and then compiled.
import { invalidArgType, nodeError } from "../internal/errors.ts";

type Compile = (source: unknown, ...rest: unknown[]) => Promise<unknown>;

const unusable = (words: string) => nodeError(TypeError, "ERR_WEBASSEMBLY_RESPONSE", `WebAssembly response ${words}`);

async function bytesOf(source: unknown): Promise<ArrayBuffer> {
  const response = await source;
  if (!(response instanceof Response)) throw invalidArgType("source", ["Response", "Promise"], response);
  const type = response.headers.get("content-type");
  if (type !== "application/wasm") throw unusable(`has unsupported MIME type '${type}'`);
  if (!response.ok) throw unusable(`has status code ${response.status}`);
  if (response.bodyUsed) throw unusable("body has already been used");
  return response.arrayBuffer();
}

export function installWasmStreaming(): void {
  const wasm: Record<string, Compile> = Reflect.get(globalThis, "WebAssembly");
  wasm.compileStreaming = async (source, ...rest) => wasm.compile(await bytesOf(source), ...rest);
  wasm.instantiateStreaming = async (source, ...rest) => wasm.instantiate(await bytesOf(source), ...rest);
}
