import type { FormatInputPathObject, ParsedPath } from "node:path";
import { validateString } from "../../internal/validate.ts";
import {
  baseOf,
  collapse,
  countShared,
  currentProcess,
  extensionOf,
  formatWith,
  lastSegment,
  matchesGlobOn,
  parseAfterRoot,
  route,
  type Syntax,
} from "./shared.ts";

const syntax: Syntax = { sep: "/", isSeparator: (character) => character === "/" };

/** An empty, `.` or `..` segment. Most paths have none, and need not be taken apart. */
const REDUNDANT_SEGMENT = /\/\/|(?:^|\/)\.\.?(?:\/|$)/;

export function resolve(...paths: string[]): string {
  let joined = "";
  for (let index = paths.length - 1; index >= 0 && joined[0] !== "/"; index--) {
    const path = paths[index];
    validateString(path, `paths[${index}]`);
    if (path !== "") joined = joined === "" ? path : `${path}/${joined}`;
  }
  if (joined[0] !== "/") {
    const cwd = currentProcess().cwd();
    joined = cwd && joined ? `${cwd}/${joined}` : cwd || joined;
  }
  const normal = normalize(joined);
  return normal.length > 1 && normal.endsWith("/") ? normal.slice(0, -1) : normal;
}

export function normalize(path: string): string {
  validateString(path, "path");
  if (!REDUNDANT_SEGMENT.test(path)) return path || ".";
  const absolute = path[0] === "/";
  const body = collapse(path.split("/"), !absolute).join("/");
  const trailer = path.endsWith("/") ? "/" : "";
  if (body === "") return absolute ? "/" : `.${trailer}`;
  return `${absolute ? "/" : ""}${body}${trailer}`;
}

export function isAbsolute(path: string): boolean {
  validateString(path, "path");
  return path[0] === "/";
}

export function join(...paths: string[]): string {
  for (const path of paths) validateString(path, "path");
  return normalize(paths.filter(Boolean).join("/"));
}

export function relative(from: string, to: string): string {
  validateString(from, "from");
  validateString(to, "to");
  const start = resolve(from).split("/").filter(Boolean);
  const goal = resolve(to).split("/").filter(Boolean);
  return route(start, goal, countShared(start, goal)).join("/");
}

export function toNamespacedPath(path: string): string {
  return path;
}

export function dirname(path: string): string {
  validateString(path, "path");
  const absolute = path[0] === "/";
  const { start } = lastSegment(syntax, path, 0);
  if (start <= 1) return absolute ? "/" : ".";
  return absolute && start === 2 ? "//" : path.slice(0, start - 1);
}

export function basename(path: string, suffix?: string): string {
  if (suffix !== undefined) validateString(suffix, "suffix");
  validateString(path, "path");
  return baseOf(syntax, path, 0, suffix);
}

export function extname(path: string): string {
  return extensionOf(basename(path));
}

export function format(pathObject: FormatInputPathObject): string {
  return formatWith(syntax, pathObject);
}

export function parse(path: string): ParsedPath {
  return parseAfterRoot(syntax, path, isAbsolute(path) ? 1 : 0);
}

export function matchesGlob(path: string, pattern: string): boolean {
  return matchesGlobOn("linux", path, pattern);
}

export const sep = "/";
export const delimiter = ":";
