// The synchronous hooks of `module.registerHooks`, which serve `require` and `import` alike.
import { nodeError } from "../internal/errors.ts";
import { validateFunction } from "../internal/validate.ts";
import type { Attributes, Query } from "./ops.ts";

interface Context {
  conditions: string[];
  importAttributes: Attributes;
  parentURL?: string;
  format?: string | null;
}

export interface Resolved {
  url: string;
  format?: string | null;
}

export interface Loaded {
  format?: string | null;
  source?: string | ArrayBuffer | NodeJS.TypedArray | null;
}

type Next<Result> = (subject: string, context?: Partial<Context>) => Result;
type Hook<Result> = (subject: string, context: Context, next: Next<Result>) => Result & { shortCircuit?: boolean };

interface Hooks {
  resolve?: Hook<Resolved>;
  load?: Hook<Loaded>;
}

const registered = new Set<Hooks>();

export const hasHooks = () => registered.size > 0;

export function registerHooks({ resolve, load }: Hooks): Hooks & { deregister(): void } {
  if (resolve !== undefined) validateFunction(resolve, "hooks.resolve");
  if (load !== undefined) validateFunction(load, "hooks.load");
  const hooks = Object.freeze({ resolve, load, deregister: () => void registered.delete(hooks) });
  registered.add(hooks);
  return hooks;
}

function badReturn(expected: string, property: string, hook: string): Error {
  const message = `Expected ${expected} to be returned for the "${property}" from the "${hook}" hook.`;
  return nodeError(TypeError, "ERR_INVALID_RETURN_PROPERTY_VALUE", message);
}

/** The hook registered last runs first, and each one's `next` leads towards `standard`. */
function runChain<Result>(
  name: keyof Hooks,
  chain: (Hook<Result> | undefined)[],
  standard: (subject: string, context: Context) => Result,
  subject: string,
  context: Context,
): Result {
  let finished = false;
  let next: Next<Result> = (subject, changes) => {
    finished = true;
    return standard(subject, Object.assign(context, changes));
  };
  for (const hook of chain) {
    if (!hook) continue;
    const inner = next;
    next = (subject, changes) => {
      const result = hook(subject, Object.assign(context, changes), inner);
      finished ||= result?.shortCircuit === true;
      if (!finished) throw badReturn("true", "shortCircuit", name);
      return result;
    };
  }
  return next(subject);
}

function contextFor(kind: Query["kind"], importAttributes: Attributes): Context {
  return { conditions: ["node", kind, "module-sync"], importAttributes };
}

export function resolveWithHooks(
  specifier: string,
  { kind, parentURL, attributes = {} }: { kind: Query["kind"]; parentURL?: string; attributes?: Attributes },
  standard: (specifier: string, parentURL?: string) => string,
): Resolved {
  if (!hasHooks()) return { url: standard(specifier, parentURL) };
  const chain = Array.from(registered, (hooks) => hooks.resolve);
  const last = (specifier: string, context: Context) => ({ url: standard(specifier, context.parentURL) });
  const resolved = runChain<Resolved>("resolve", chain, last, specifier, {
    ...contextFor(kind, attributes),
    parentURL,
  });
  if (typeof resolved?.url !== "string") throw badReturn("a URL string", "url", "resolve");
  return resolved;
}

export function loadWithHooks(
  { url, format }: Resolved,
  { kind, attributes = {} }: { kind: Query["kind"]; attributes?: Attributes },
  standard: (url: string, format?: string | null) => Loaded,
): Loaded {
  if (!hasHooks()) return standard(url, format);
  const chain = Array.from(registered, (hooks) => hooks.load);
  const last = (url: string, context: Context) => standard(url, context.format);
  return runChain("load", chain, last, url, { ...contextFor(kind, attributes), format });
}
