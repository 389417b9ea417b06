import { bindOps } from "../../internal/core.ts";

export type Source = [code: string, filename: string, lineOffset: number, columnOffset: number];
export type Global = typeof globalThis;

export const ops = bindOps<{
  op_vm_context(traps: object | undefined, allowsEval: boolean, hasOwnMicrotasks: boolean): Global;
  op_vm_compile(
    source: Source,
    cache: Uint8Array,
    wantsCache: boolean,
  ): [sourceMapUrl: string | undefined, rejected: boolean, cache: ArrayBuffer];
  /** Null if a parameter is not a plain name. */
  op_vm_function(source: Source, global: Global, parameters: string[], extensions: object[]): (() => unknown) | null;
  /** Gives `source` itself if the time runs out. */
  op_vm_run(source: Source, global: Global, timeoutMs: number): unknown;
}>();
