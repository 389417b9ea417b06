import type * as NodeVm from "node:vm";
import { core } from "../../internal/core.ts";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import {
  validateArray,
  validateBoolean,
  validateInt32,
  validateObject,
  validateString,
  validateUint32,
} from "../../internal/validate.ts";
import { ops as moduleOps } from "../../modules/ops.ts";
import { Buffer } from "../buffer/index.ts";
import { checkContextOptions, createContext, type DONT_CONTEXTIFY, globalOf } from "./context.ts";
import { type Global, ops, type Source } from "./ops.ts";

const mainGlobal = globalThis;
const NO_CACHE = new Uint8Array();

function sourceOf(
  code: string,
  options: Omit<NodeVm.ScriptOptions, "importModuleDynamically">,
  unnamed: string,
): Source {
  validateObject(options, "options");
  const { filename = unnamed, lineOffset = 0, columnOffset = 0, cachedData, produceCachedData = false } = options;
  validateString(filename, "options.filename");
  validateInt32(lineOffset, "options.lineOffset");
  validateInt32(columnOffset, "options.columnOffset");
  if (cachedData !== undefined && !ArrayBuffer.isView(cachedData)) {
    throw invalidArgType("options.cachedData", ["Buffer", "TypedArray", "DataView"], cachedData);
  }
  validateBoolean(produceCachedData, "options.produceCachedData");
  return [code, filename, lineOffset, columnOffset];
}

/** A syntax error has no frame in the faulty code, so its stack begins with the line. */
function showingSyntaxErrors<T>(compile: () => T): T {
  try {
    return compile();
  } catch (thrown) {
    const error = thrown as Error;
    const fault = core.isNativeError(error) && error.name === "SyntaxError" && moduleOps.op_syntax_error_place(error);
    if (!fault) throw error;
    const { name, line, column } = fault.place;
    error.stack = `${name}:${line}\n${fault.text}\n${"^".padStart(column)}\n\n${error.stack}`;
    throw error;
  }
}

function run(source: Source, global: Global, options: NodeVm.RunningScriptOptions = {}): unknown {
  validateObject(options, "options");
  const { timeout, displayErrors = true, breakOnSigint = false } = options;
  if (timeout !== undefined) validateUint32(timeout, "options.timeout", true);
  validateBoolean(displayErrors, "options.displayErrors");
  validateBoolean(breakOnSigint, "options.breakOnSigint");
  const value = ops.op_vm_run(source, global, timeout ?? 0);
  if (value !== source) return value;
  throw nodeError(Error, "ERR_SCRIPT_EXECUTION_TIMEOUT", `Script execution timed out after ${timeout}ms`);
}

export class Script {
  readonly #source: Source;
  declare cachedData?: Buffer;
  declare cachedDataProduced?: boolean;
  declare cachedDataRejected?: boolean;
  sourceMapURL: string | undefined;

  constructor(code?: unknown, given: NodeVm.ScriptOptions | string = {}) {
    const options = typeof given === "string" ? { filename: given } : given;
    this.#source = sourceOf(`${code}`, options, "evalmachine.<anonymous>");
    const { cachedData: view, produceCachedData = false } = options;
    const cache = view ? new Uint8Array(view.buffer, view.byteOffset, view.byteLength) : NO_CACHE;
    const [url, rejected, made] = showingSyntaxErrors(() => ops.op_vm_compile(this.#source, cache, produceCachedData));
    this.sourceMapURL = url;
    if (view) this.cachedDataRejected = rejected;
    else if (produceCachedData) Object.assign(this, { cachedData: Buffer.from(made), cachedDataProduced: true });
  }

  createCachedData(): Buffer {
    return Buffer.from(ops.op_vm_compile(this.#source, NO_CACHE, true)[2]);
  }

  runInThisContext(options?: NodeVm.RunningScriptOptions): unknown {
    return run(this.#source, mainGlobal, options);
  }

  runInContext(context: object, options?: NodeVm.RunningScriptOptions): unknown {
    return run(this.#source, globalOf(context), options);
  }

  runInNewContext(
    object?: object | typeof DONT_CONTEXTIFY,
    options?: NodeVm.RunningScriptInNewContextOptions,
  ): unknown {
    const { contextName, contextOrigin, contextCodeGeneration, microtaskMode } = options ?? {};
    const wanted = { name: contextName, origin: contextOrigin, codeGeneration: contextCodeGeneration, microtaskMode };
    checkContextOptions(wanted, ["options.contextName", "options.contextOrigin", "options.contextCodeGeneration"]);
    return this.runInContext(createContext(object, wanted), options);
  }
}

export function compileFunction(code: string, parameters: string[] = [], options: NodeVm.CompileFunctionOptions = {}) {
  validateString(code, "code");
  validateArray(parameters, "params");
  for (const [index, name] of parameters.entries()) validateString(name, `params[${index}]`);
  const source = sourceOf(code, options, "");
  const { parsingContext, contextExtensions = [] } = options;
  const global = parsingContext === undefined ? mainGlobal : globalOf(parsingContext, "options.parsingContext");
  validateArray(contextExtensions, "options.contextExtensions");
  for (const [index, one] of contextExtensions.entries()) validateObject(one, `options.contextExtensions[${index}]`);
  const compiled = showingSyntaxErrors(() => ops.op_vm_function(source, global, parameters, contextExtensions));
  if (!compiled) throw invalidArgValue("params", parameters, "must hold plain names");
  // V8 gives and takes no code cache for a function here; Node's API has a way to say both.
  if (options.cachedData) return Object.assign(compiled, { cachedDataRejected: true });
  return options.produceCachedData ? Object.assign(compiled, { cachedDataProduced: false }) : compiled;
}
