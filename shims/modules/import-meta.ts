import path from "../node/path/index.ts";
import { resolveUrl } from "./esm.ts";
import { pathOf } from "./file-url.ts";

export function fillImportMeta(meta: object, url: string, main: boolean): ImportMeta {
  function resolve(specifier: string): string {
    try {
      return resolveUrl(`${specifier}`, url).url;
    } catch (error) {
      // A path has a URL whether or not the file exists.
      const { code, url } = error as { code?: string; url?: string };
      if (code === "ERR_MODULE_NOT_FOUND" && url !== undefined) return url;
      throw error;
    }
  }
  const filename = url.startsWith("file:") ? pathOf(url) : undefined;
  const place = filename && { dirname: path.dirname(filename), filename };
  return Object.assign(meta, place, { main, resolve, url }) as ImportMeta;
}
