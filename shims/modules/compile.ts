// Turns a module's text into a CommonJS function or a V8 module.
import { nameOf } from "./file-url.ts";
import { type Format, type ModuleId, ops, type Place } from "./ops.ts";
import { TYPESCRIPT_FILE } from "./resolve.ts";

export type Compiled =
  { format: "commonjs"; code: string; run: (...args: unknown[]) => unknown } | { format: "module"; id: ModuleId };

export interface Script {
  source: string;
  filename: string;
  url: string;
  /** One of Node's names for a format. Without one, the syntax decides. */
  format?: string | null;
}

const ONLY_IN_MODULES = /^(Cannot use import statement|Cannot use 'import\.meta'|Unexpected token 'export')/;
const LONGEST_EXCERPT = 200;

/** Heads the stack with the place and the line of a syntax error, as Node does, and adds a frame for it. */
function showPlace(error: Error, { name, line, column }: Place, text: string): Error {
  const start = text.length > LONGEST_EXCERPT ? Math.max(0, column - LONGEST_EXCERPT / 2) : 0;
  const indent = text.slice(start, column - 1).replace(/[^\t]/g, " ");
  const excerpt = text === "" ? "" : `${text.slice(start, start + LONGEST_EXCERPT)}\n${indent}^\n`;
  const place = `${nameOf(name)}:${line}:${column}`;
  const stack = String(error.stack).replace(/\n {4}at |$/, (next) => `\n    at ${place}${next}`);
  error.stack = `${place}\n${excerpt}\n${stack}`;
  return error;
}

/** For an error from V8's parser or linker, whose stack has no frame in the faulty file. */
export function withPlace(error: unknown): unknown {
  if (!(error instanceof SyntaxError)) return error;
  const fault = ops.op_syntax_error_place(error);
  return fault ? showPlace(error, fault.place, fault.text) : error;
}

export function transpile({ source, filename, url }: Script, format?: Format): { code: string; format: Format } {
  const result = ops.op_transpile_module({ source, filename, url, format, jsx: /\.[jt]sx$/.test(filename) });
  if ("code" in result) return result;
  const error = Object.assign(new SyntaxError(result.message), { code: "ERR_INVALID_TYPESCRIPT_SYNTAX" });
  const position = result.position ?? { line: 1, column: 1 };
  throw showPlace(error, { name: filename, ...position }, source.split(/\r\n?|\n/)[position.line - 1] ?? "");
}

function compileAs(format: Format, code: string, { filename, url }: Script): Compiled {
  try {
    if (format === "module") return { format, id: ops.op_compile_module(code, url) };
    return { format, code, run: ops.op_compile_commonjs(code, filename) };
  } catch (error) {
    throw withPlace(error);
  }
}

function compileAsEither(script: Script): Compiled {
  try {
    return compileAs("commonjs", script.source, script);
  } catch (asCommonJs) {
    if (!(asCommonJs instanceof SyntaxError)) throw asCommonJs;
    try {
      return compileAs("module", script.source, script);
    } catch (asModule) {
      throw ONLY_IN_MODULES.test(asCommonJs.message) ? asModule : asCommonJs;
    }
  }
}

/** CommonJS that `import` compiled to learn its format, kept until `require` runs it. */
const compiledAhead = new Map<string, { source: string; compiled: Compiled }>();

export function compile(script: Script): Compiled {
  const ahead = compiledAhead.get(script.filename);
  compiledAhead.delete(script.filename);
  if (ahead?.source === script.source) return ahead.compiled;

  const format = (["commonjs", "module"] as const).find((name) => script.format?.startsWith(name));
  if (
    script.format?.endsWith("typescript") ||
    TYPESCRIPT_FILE.test(script.filename) ||
    script.filename.endsWith(".jsx")
  ) {
    const transpiled = transpile(script, format);
    return compileAs(transpiled.format, transpiled.code, script);
  }
  return format ? compileAs(format, script.source, script) : compileAsEither(script);
}

export function compileAhead(script: Script): Compiled {
  const compiled = compile(script);
  if (compiled.format === "commonjs") compiledAhead.set(script.filename, { source: script.source, compiled });
  return compiled;
}
