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

const newer = new Map<string, () => never>();

/**
 * The same for functions that Node.js 20 lacks too. Packages test those with `typeof` and do without, so they are left
 * undefined.
 */
export function newerFunctions(owner: string, names: string, wayOut = RUN_IN_NODE): Record<string, never> {
  const absent = Object.entries(absentFunctions(owner, names, wayOut));
  for (const [name, refuse] of absent) newer.set(name, refuse);
  return Object.fromEntries(absent.map(([name]) => [name, undefined as never]));
}

/** Gives the true cause of an uncaught error that came of calling one of those. */
export function trueCauseOf(thrown: unknown): unknown {
  try {
    const called = thrown instanceof TypeError && /\.(\w+)\)? is not a (function|constructor)$/.exec(thrown.message);
    if (called) newer.get(called[1])?.();
    return thrown;
  } catch (lack) {
    // A thrown Proxy can throw in turn.
    return Object(lack).code === "ERR_NOT_SUPPORTED" ? Object.assign(lack as Error, { cause: thrown }) : thrown;
  }
}
