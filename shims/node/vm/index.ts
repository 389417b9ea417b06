import type * as NodeVm from "node:vm";
import { absentFunctions } from "../../internal/absent-module.ts";
import { createContext, DONT_CONTEXTIFY, globalOf, isContext } from "./context.ts";
import { compileFunction, Script } from "./script.ts";

type Options = (NodeVm.ScriptOptions & NodeVm.RunningScriptInNewContextOptions) | string;

const normalized = (options?: Options) => (typeof options === "string" ? { filename: options } : { ...options });

function runInContext(code: string, context: object, options?: Options): unknown {
  globalOf(context);
  return new Script(code, normalized(options)).runInContext(context, normalized(options));
}

function runInNewContext(code: string, object?: object, options?: Options): unknown {
  return new Script(code, normalized(options)).runInNewContext(object, normalized(options));
}

function runInThisContext(code: string, options?: Options): unknown {
  return new Script(code, options).runInThisContext(normalized(options));
}

const constants = {
  __proto__: null,
  USE_MAIN_CONTEXT_DEFAULT_LOADER: Symbol("vm_dynamic_import_main_context_default"),
  DONT_CONTEXTIFY,
};

export default {
  Script,
  createContext,
  createScript: (code: string, options?: Options) => new Script(code, options),
  runInContext,
  runInNewContext,
  runInThisContext,
  isContext,
  compileFunction,
  ...absentFunctions("vm", "measureMemory", "use v8.getHeapStatistics()"),
  constants: Object.freeze(constants),
};
