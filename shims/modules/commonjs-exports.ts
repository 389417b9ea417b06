// Which names `import` finds in a CommonJS module, before it has run.
import path from "../node/path/index.ts";
import { lookUp } from "./resolve.ts";
import { readText } from "./source.ts";

interface Lexed {
  exports: string[];
  reexports: string[];
}

function lex(code: string): Lexed {
  const lexer: { parse(code: string): Lexed } = require("cjs-module-lexer");
  try {
    return lexer.parse(code);
  } catch {
    // What the lexer cannot follow still has its default export.
    return { exports: [], reexports: [] };
  }
}

export function commonJsExportNames(filename: string, code: string, seen = new Set([filename])): string[] {
  const { exports, reexports } = lex(code);
  const inherited = reexports.flatMap((specifier) => {
    const found = lookUp({ specifier, importer: filename, kind: "require" });
    if (found.outcome !== "found" || !path.isAbsolute(found.path) || seen.has(found.path)) return [];
    seen.add(found.path);
    return /\.(json|node)$/.test(found.path) ? [] : commonJsExportNames(found.path, readText(found.path), seen);
  });
  return [...exports, ...inherited];
}
