import { notSupported } from "./errors.ts";

const PROBES = new Set(["__esModule", "then", "toJSON", "default", "constructor"]);

/** Stands for a Node module that we lack. Packages may load it and take names from it; using one throws. */
export function absentModule(name: string): object {
  return new Proxy(
    {},
    {
      get(known, key) {
        if (typeof key === "symbol" || PROBES.has(key) || key in known) return Reflect.get(known, key);
        // Not an arrow function: it must also be usable with `new` and `extends`.
        function absent(): never {
          throw notSupported(`${name}.${String(key)}`, "run that code in a command, such as await $`node script.js`");
        }
        return absent;
      },
    },
  );
}
