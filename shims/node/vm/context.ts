import type { CreateContextOptions } from "node:vm";
import { invalidArgType, notSupported } from "../../internal/errors.ts";
import { validateBoolean, validateObject, validateOneOf, validateString } from "../../internal/validate.ts";
import { type Global, ops } from "./ops.ts";
import { Traps } from "./traps.ts";

export const DONT_CONTEXTIFY = Symbol("vm_context_no_contextify");

const globals = new WeakMap<object, Global>();

export function isContext(object: unknown): boolean {
  if (!Array.isArray(object)) validateObject(object, "object");
  return globals.has(object);
}

export function globalOf(object: unknown, name = "contextifiedObject"): Global {
  if (typeof object !== "object" || object === null) throw invalidArgType(name, "Object", object);
  const global = globals.get(object);
  if (!global) throw invalidArgType(name, name.includes(".") ? "Context" : "vm.Context", object);
  return global;
}

/** `names` are those that the caller knows the options by. */
export function checkContextOptions(
  { name, origin, codeGeneration, microtaskMode }: CreateContextOptions,
  names = ["options.name", "options.origin", "options.codeGeneration"],
): void {
  if (name !== undefined) validateString(name, names[0]);
  if (origin !== undefined) validateString(origin, names[1]);
  validateOneOf(microtaskMode, "options.microtaskMode", ["afterEvaluate", undefined]);
  if (codeGeneration === undefined) return;
  validateObject(codeGeneration, names[2]);
  const { strings = true, wasm = true } = codeGeneration;
  validateBoolean(strings, `${names[2]}.strings`);
  validateBoolean(wasm, `${names[2]}.wasm`);
  if (!wasm) throw notSupported(`${names[2]}.wasm: false`, "run `delete globalThis.WebAssembly` in the context");
}

export function createContext(
  object: object | typeof DONT_CONTEXTIFY = {},
  options: CreateContextOptions = {},
): object {
  if (object !== DONT_CONTEXTIFY && isContext(object)) return object;
  validateObject(options, "options");
  checkContextOptions(options);
  const traps = object === DONT_CONTEXTIFY ? undefined : new Traps(object);
  const global = ops.op_vm_context(traps, options.codeGeneration?.strings ?? true, !!options.microtaskMode);
  if (traps) traps.global = global;
  const context = object === DONT_CONTEXTIFY ? global : object;
  globals.set(context, global);
  return context;
}
