// The parts of `path` that differ between POSIX and Windows only in separator and root.
import type { FormatInputPathObject, ParsedPath } from "node:path";
import { validateObject, validateString } from "../../internal/validate.ts";

export interface Syntax {
  readonly sep: "/" | "\\";
  isSeparator(character: string | undefined): boolean;
}

/** Loaded on use, because `process` itself needs `path`. */
export function currentProcess(): NodeJS.Process {
  return require("../process/index.ts").default;
}

/** Drops empty and `.` segments and applies `..`, which is kept only if it may climb out. */
export function collapse(segments: readonly string[], mayClimbOut: boolean): string[] {
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === "" || segment === ".") continue;
    if (segment !== "..") kept.push(segment);
    else if (kept.length > 0 && kept[kept.length - 1] !== "..") kept.pop();
    else if (mayClimbOut) kept.push(segment);
  }
  return kept;
}

/** The segments that lead from one directory to another, given how many they share. */
export function route(from: readonly string[], to: readonly string[], shared: number): string[] {
  return [...from.slice(shared).fill(".."), ...to.slice(shared)];
}

export function countShared(from: readonly string[], to: readonly string[]): number {
  let shared = 0;
  while (shared < from.length && from[shared] === to[shared]) shared++;
  return shared;
}

/** The bounds of the last segment after `rootLength`, ignoring trailing separators. */
export function lastSegment(syntax: Syntax, path: string, rootLength: number) {
  let end = path.length;
  while (end > rootLength && syntax.isSeparator(path[end - 1])) end--;
  let start = end;
  while (start > rootLength && !syntax.isSeparator(path[start - 1])) start--;
  return { start, end };
}

export function baseOf(syntax: Syntax, path: string, rootLength: number, suffix?: string): string {
  if (suffix === path) return "";
  const { start, end } = lastSegment(syntax, path, rootLength);
  const base = path.slice(start, end);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

export function extensionOf(base: string): string {
  const dot = base.lastIndexOf(".");
  return dot <= 0 || base === ".." ? "" : base.slice(dot);
}

export function parseAfterRoot(syntax: Syntax, path: string, rootLength: number): ParsedPath {
  const root = path.slice(0, rootLength);
  const { start, end } = lastSegment(syntax, path, rootLength);
  const base = path.slice(start, end);
  const ext = extensionOf(base);
  const dir = start > rootLength ? path.slice(0, start - 1) : root;
  return { root, dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

export function formatWith({ sep }: Syntax, pathObject: FormatInputPathObject): string {
  validateObject(pathObject, "pathObject");
  const { root, name, ext } = pathObject;
  const dir = pathObject.dir || root;
  const dot = ext && ext[0] !== "." ? "." : "";
  const base = pathObject.base || `${name || ""}${dot}${ext || ""}`;
  if (!dir) return base;
  return dir === root ? `${dir}${base}` : `${dir}${sep}${base}`;
}

export function matchesGlobOn(platform: "linux" | "win32", path: string, pattern: string): boolean {
  validateString(path, "path");
  validateString(pattern, "pattern");
  const { minimatch } = require("minimatch") as typeof import("minimatch");
  return minimatch(path, pattern, {
    platform,
    nocomment: true,
    nonegate: true,
    optimizationLevel: 2,
    windowsPathsNoEscape: true,
  });
}
