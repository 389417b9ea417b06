// zx's glob fails at the first directory that it cannot read, and a home or a project may hold a hidden one.
import { isDenialError } from "../internal/denial.ts";
import { note } from "../runtime/output.ts";
import { zx } from "./zx.ts";

type Options = { suppressErrors?: boolean } | undefined;
type Find<Result> = (patterns: string | readonly string[], options?: Options) => Result;

function isDenial(error: unknown, options: Options): error is Error {
  return options?.suppressErrors === undefined && isDenialError(error);
}

/** With nothing found elsewhere, the hidden directory may be the very one that was meant. */
function accept(found: unknown[], denial: Error): unknown[] {
  if (found.length === 0) throw denial;
  note(`glob left out the directories that it may not read. The first: ${denial.message}`);
  return found;
}

const find: Find<Promise<unknown[]>> = (patterns, options) =>
  zx.glob(patterns, options).catch(async (error) => {
    if (!isDenial(error, options)) throw error;
    return accept(await zx.glob(patterns, { ...options, suppressErrors: true }), error);
  });

const findSync: Find<unknown[]> = (patterns, options) => {
  try {
    return zx.glob.sync(patterns, options);
  } catch (error) {
    if (!isDenial(error, options)) throw error;
    return accept(zx.glob.sync(patterns, { ...options, suppressErrors: true }), error);
  }
};

export const glob = Object.assign(find, zx.glob, { globby: find, globbySync: findSync, sync: findSync });
