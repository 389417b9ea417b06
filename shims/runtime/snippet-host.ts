// What transpiled snippets call: see `transpiler/`.
import type { SnippetScope } from "../modules/index.ts";

/** How a snippet that reached its end, without a `return`, came by its value. */
export class Ending {
  constructor(
    readonly how: "default export" | "last expression",
    readonly value: unknown,
  ) {}

  result(hasPrinted: boolean): unknown {
    return this.how === "default export" || !hasPrinted ? this.value : undefined;
  }
}

export function snippetHost(scope: SnippetScope) {
  return {
    import: scope.import,
    meta: scope.meta,
    defaultExport: (value: unknown) => new Ending("default export", value),
    lastExpression: (value?: unknown) => new Ending("last expression", value),
    callIfFunction(value: unknown): unknown {
      const isCallable = typeof value === "function" && !/^class\b/.test(Function.prototype.toString.call(value));
      return isCallable ? value() : value;
    },
  };
}

export type SnippetFunction = (
  host: ReturnType<typeof snippetHost>,
  module: object,
  exports: unknown,
  filename: string,
  dirname: string,
) => () => Promise<unknown>;
