// The Node modules that we lack. Packages load them and probe them, so only using one throws.
import { notSupported } from "./errors.ts";

export const RUN_IN_NODE = "run that code in a command, such as await $`node script.js`";

/** One function for each name, which throws an error that names it and the way out. */
export function absentFunctions(owner: string, names: string, wayOut = RUN_IN_NODE): Record<string, () => never> {
  const entries = names.split(" ").map((name) => {
    // Not an arrow function: it must also be usable with `new` and `extends`.
    function absent(): never {
      throw notSupported(`${owner}.${name}`, wayOut);
    }
    return [name, Object.defineProperty(absent, "name", { value: name })];
  });
  return Object.fromEntries(entries);
}
