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

const isSeparator = (character: string | undefined) => character === "/" || character === "\\";
const syntax: Syntax = { sep: "\\", isSeparator };

const SEPARATOR = /[\\/]/;
const DRIVE = /^[a-z]:/i;
const SHARE = /^[\\/]{2}([^\\/]+)[\\/]+([^\\/]+)/;
const RESERVED_DEVICE = /^(?:CON|PRN|AUX|NUL|(?:COM|LPT)[1-9¹²³]):/i;

interface Rooted {
  /** A drive, a share, a device namespace, or nothing. */
  device: string;
  absolute: boolean;
  tail: string;
}

function splitRoot(path: string): Rooted {
  const share = SHARE.exec(path);
  if (share) {
    const [whole, server, name] = share;
    return server === "." || server === "?"
      ? { device: `\\\\${server}`, absolute: true, tail: path.slice(4) }
      : { device: `\\\\${server}\\${name}`, absolute: true, tail: path.slice(whole.length) };
  }
  const device = path.slice(0, driveLength(path));
  return { device, absolute: isSeparator(path[device.length]), tail: path.slice(device.length) };
}

/** As `splitRoot`, but `..` cannot remove a reserved name such as `COM1:` either. */
function splitReservedRoot(path: string): Rooted {
  const root = splitRoot(path);
  const namespaced = root.device === "\\\\." || root.device === "\\\\?";
  const name = RESERVED_DEVICE.exec(namespaced ? root.tail : path)?.[0];
  if (name === undefined) return root;
  const device = namespaced ? `\\\\?\\${name}` : `.\\${name}`;
  return { device, absolute: namespaced, tail: root.tail.slice(name.length) };
}

function driveLength(path: string): number {
  return DRIVE.test(path) ? 2 : 0;
}

/** The length of the root as it is written, with the separator that follows it. */
function rootLength(path: string): number {
  const length = SHARE.exec(path)?.[0].length ?? driveLength(path);
  return isSeparator(path[length]) ? length + 1 : length;
}

function collapseTail({ tail, absolute }: Rooted): string {
  return collapse(tail.split(SEPARATOR), !absolute).join("\\");
}

/** Windows keeps one working directory for each drive. */
function workingDirectory(device: string): string {
  const process = currentProcess();
  if (device === "") return process.cwd();
  const directory = process.env[`=${device}`] || process.cwd();
  const onOtherDrive = directory[2] === "\\" && directory.slice(0, 2).toLowerCase() !== device.toLowerCase();
  return onOtherDrive ? `${device}\\` : directory;
}

export function resolve(...paths: string[]): string {
  const resolved: Rooted = { device: "", absolute: false, tail: "" };
  for (let index = paths.length - 1; index >= -1; index--) {
    const path = index >= 0 ? paths[index] : workingDirectory(resolved.device);
    validateString(path, `paths[${index}]`);
    const { device, absolute, tail } = splitRoot(path);
    resolved.device ||= device;
    if (device !== "" && device.toLowerCase() !== resolved.device.toLowerCase()) continue;
    if (!resolved.absolute) {
      resolved.tail = `${tail}\\${resolved.tail}`;
      resolved.absolute = absolute;
    }
    if (resolved.absolute && resolved.device !== "") break;
  }
  return `${resolved.device}${resolved.absolute ? "\\" : ""}${collapseTail(resolved)}` || ".";
}

export function normalize(path: string): string {
  validateString(path, "path");
  const root = splitReservedRoot(path);
  let tail = collapseTail(root) || (root.absolute ? "" : ".");
  if (tail !== "" && isSeparator(path.at(-1))) tail += "\\";
  if (root.absolute) return `${root.device}\\${tail}`;
  if (root.device !== "") return `${root.device}${tail}`;
  // A relative path must not come out as one that Windows reads as a drive or a device.
  const ambiguous = DRIVE.test(tail) || /:(?:[\\/]|$)/.test(path) || RESERVED_DEVICE.test(`${path.slice(0, -1)}:`);
  return ambiguous ? `.\\${tail}` : tail;
}

export function isAbsolute(path: string): boolean {
  validateString(path, "path");
  return isSeparator(path[driveLength(path)]);
}

export function join(...paths: string[]): string {
  for (const path of paths) validateString(path, "path");
  const parts = paths.filter(Boolean);
  let joined = parts.join("\\");
  // Only a first part that names a server may make the result a share.
  if (!/^[\\/]{2}[^\\/]/.test(parts[0] ?? "")) joined = joined.replace(/^[\\/]{2,}/, "\\");
  const namesDevice = joined.split("\\").some((part) => RESERVED_DEVICE.test(part));
  return namesDevice ? joined.replaceAll("/", "\\") : normalize(joined);
}

export function relative(from: string, to: string): string {
  validateString(from, "from");
  validateString(to, "to");
  const target = resolve(to);
  const start = resolve(from).split("\\").filter(Boolean);
  const goal = target.split("\\").filter(Boolean);
  const folded = (segments: string[]) => segments.map((segment) => segment.toLowerCase());
  const shared = countShared(folded(start), folded(goal));
  if (shared === 0 && start.length > 0 && goal.length > 0) return target;
  return route(start, goal, shared).join("\\");
}

export function toNamespacedPath(path: string): string {
  if (typeof path !== "string" || path === "") return path;
  const resolved = resolve(path);
  if (resolved.length <= 2) return path;
  if (/^\\\\[^?.]/.test(resolved)) return `\\\\?\\UNC\\${resolved.slice(2)}`;
  return /^[a-z]:\\/i.test(resolved) ? `\\\\?\\${resolved}` : resolved;
}

export function dirname(path: string): string {
  return parse(path).dir || ".";
}

export function basename(path: string, suffix?: string): string {
  if (suffix !== undefined) validateString(suffix, "suffix");
  validateString(path, "path");
  return baseOf(syntax, path, driveLength(path), suffix);
}

export function extname(path: string): string {
  validateString(path, "path");
  const { start, end } = lastSegment(syntax, path, driveLength(path));
  return extensionOf(path.slice(start, end));
}

export function format(pathObject: FormatInputPathObject): string {
  return formatWith(syntax, pathObject);
}

export function parse(path: string): ParsedPath {
  validateString(path, "path");
  return parseAfterRoot(syntax, path, rootLength(path));
}

export function matchesGlob(path: string, pattern: string): boolean {
  return matchesGlobOn("win32", path, pattern);
}

export const sep = "\\";
export const delimiter = ";";
