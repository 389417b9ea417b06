// What `structuredClone` does with the objects that V8 would take for plain ones.
import { core } from "../internal/core.ts";
import { env } from "../node/process/env.ts";
import * as standard from "./standard.ts";
import { checkTransfer } from "./untransferable.ts";

const { Blob, DOMException, File, URL, URLSearchParams } = standard;

/** Copies on their way, since only plain data can be serialized. */
const copies = new Map<number, object>();
let lastId = 0;

core.registerCloneableResource("Copy", ({ id }: { id: number }) => {
  const copy = copies.get(id);
  copies.delete(id);
  return copy;
});

/** `copy` is called for each instance that a clone or a message holds. */
function cloneWith<T extends object>(prototype: T, copy: (original: T) => object): void {
  Object.defineProperty(prototype, core.hostObjectBrand, {
    value(this: T) {
      copies.set(++lastId, copy(this));
      return { type: "Copy", id: lastId };
    },
  });
}

function refuse(): never {
  throw new DOMException("Cannot clone object of unsupported type.", "DataCloneError");
}

cloneWith(Blob.prototype, (blob) => new Blob([blob], blob));
cloneWith(File.prototype, (file) => new File([file], file.name, file));
cloneWith(URL.prototype, refuse);
cloneWith(URLSearchParams.prototype, refuse);

export function structuredClone(...args: Parameters<typeof standard.structuredClone>): unknown {
  checkTransfer(args[1]);
  // V8 refuses a proxy.
  return args[0] === env ? { ...env } : standard.structuredClone(...args);
}
