import { invalidArgType } from "../../internal/errors.ts";
import { Blob, TextDecoder } from "../../web/standard.ts";
import { Buffer } from "../buffer/index.ts";

type Chunks = AsyncIterable<string | Uint8Array<ArrayBuffer>>;

async function blob(stream: Chunks) {
  return new Blob(await Array.fromAsync(stream));
}

async function arrayBuffer(stream: Chunks): Promise<ArrayBuffer> {
  return (await blob(stream)).arrayBuffer();
}

async function buffer(stream: Chunks) {
  return Buffer.from(await arrayBuffer(stream));
}

async function bytes(stream: Chunks) {
  return new Uint8Array(await arrayBuffer(stream));
}

async function text(stream: Chunks): Promise<string> {
  const decoder = new TextDecoder();
  let result = "";
  for await (const chunk of stream as AsyncIterable<unknown>) {
    if (typeof chunk === "string") result += chunk;
    else if (ArrayBuffer.isView(chunk) || chunk instanceof ArrayBuffer) {
      result += decoder.decode(chunk as Uint8Array, { stream: true });
    } else throw invalidArgType("input", ["SharedArrayBuffer", "ArrayBuffer", "ArrayBufferView"], chunk);
  }
  return result + decoder.decode();
}

async function json(stream: Chunks): Promise<unknown> {
  return JSON.parse(await text(stream));
}

export default { arrayBuffer, blob, buffer, bytes, text, json };
