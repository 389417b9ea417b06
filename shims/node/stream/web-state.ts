// readable-stream asks a web stream for its state through these symbols, which deno_web lacks.
import { _state, isReadableStreamDisturbed } from "ext:deno_web/06_streams.js";
import { ReadableStream, WritableStream } from "../../web/standard.ts";

function defineQuery<S extends object>(prototype: S, name: string, query: (stream: S) => boolean): void {
  Object.defineProperty(prototype, Symbol.for(`nodejs.stream.${name}`), {
    configurable: true,
    get() {
      return this === prototype ? undefined : query(this);
    },
  });
}

const isIn = (state: string) => (stream: object) => Reflect.get(stream, _state) === state;

function errorThroughController(this: object, error: unknown): void {
  // deno_web does not export this key.
  const key = Object.getOwnPropertySymbols(this).find(({ description }) => description === "[[controller]]");
  if (key) Reflect.get(this, key).error(error);
}

defineQuery(ReadableStream.prototype, "readable", isIn("readable"));
defineQuery(ReadableStream.prototype, "disturbed", isReadableStreamDisturbed);
defineQuery(WritableStream.prototype, "writable", isIn("writable"));
for (const prototype of [ReadableStream.prototype, WritableStream.prototype]) {
  defineQuery(prototype, "errored", isIn("errored"));
  Object.defineProperty(prototype, Symbol.for("nodejs.webstream.controllerErrorFunction"), {
    value: errorThroughController,
  });
}
