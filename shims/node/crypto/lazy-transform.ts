// A Transform that sets up its stream state only once it is used as a stream. Most hashes never are.

import type { Transform as NodeTransform, TransformOptions } from "node:stream";
import { Transform } from "../stream/index.ts";

const OPTIONS = Symbol("options");

function Lazy(this: object, options?: TransformOptions): void {
  if (options !== undefined) Object.defineProperty(this, OPTIONS, { value: options });
}
Object.setPrototypeOf(Lazy.prototype, Transform.prototype);
Object.setPrototypeOf(Lazy, Transform);

for (const name of ["_readableState", "_writableState"]) {
  Object.defineProperty(Lazy.prototype, name, {
    configurable: true,
    get() {
      // The constructor reads these too, and must find them empty.
      this._readableState = this._writableState = undefined;
      Reflect.apply(Transform, this, [this[OPTIONS]]);
      return this[name];
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
    },
  });
}

export const LazyTransform = Lazy as unknown as typeof NodeTransform;
