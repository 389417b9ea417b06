// `fs.glob`. minimatch parses the patterns; this walks only the directories that they can reach.
import type { GlobOptions } from "node:fs";
import { GLOBSTAR, Minimatch, type ParseReturnFiltered } from "minimatch";
import { invalidArgType } from "../../internal/errors.ts";
import { validateBoolean, validateObject, validateString } from "../../internal/validate.ts";
import { basename, dirname, isAbsolute, join, normalize, relative, resolve } from "../path/index.ts";
import { toPath } from "./arguments.ts";
import { parseListing } from "./listing.ts";
import { tryStat } from "./metadata.ts";
import { ops, pathText } from "./ops.ts";
import { Dirent, kindOf } from "./stats.ts";

type Entry = Dirent<string>;
export type Match = string | Entry;

/** What remains of a pattern: one part of a path, and the rest. */
interface Step {
  part: ParseReturnFiltered;
  next?: Step;
}

const SYNTAX = {
  nonegate: true,
  nocomment: true,
  windowsPathsNoEscape: true,
  optimizationLevel: 2,
  platform: "linux",
} as const;

function toPatterns(value: unknown, name: string): string[] {
  if (!Array.isArray(value)) {
    validateString(value, name);
    return [value];
  }
  for (const [index, pattern] of value.entries()) validateString(pattern, `${name}[${index}]`);
  return value;
}

const chain = (parts: ParseReturnFiltered[]) =>
  parts.reduceRight<Step | undefined>((next, part) => ({ part, next }), undefined);

class Search {
  readonly #root: string;
  readonly #withFileTypes: boolean;
  readonly #followsLinks: boolean;
  readonly #excludeCallback?: (entry: Match) => unknown;
  readonly #excludePatterns: Minimatch[] = [];
  /** The directories still to look in, each with the steps to take there. */
  readonly #stack: [directory: string, steps: Set<Step>][] = [];
  readonly #taken = new Map<string, Set<Step>>();
  readonly #found = new Set<string>();

  constructor(patterns: unknown, options: unknown = {}) {
    validateObject(options, "options");
    const { cwd, exclude, withFileTypes, followSymlinks = false } = options as GlobOptions;
    validateBoolean(followSymlinks, "options.followSymlinks");
    this.#root = pathText(toPath(cwd ?? ".", "options.cwd"));
    this.#withFileTypes = !!withFileTypes;
    this.#followsLinks = followSymlinks;
    if (typeof exclude === "function") {
      this.#excludeCallback = exclude as (entry: Match) => unknown;
    } else if (Array.isArray(exclude)) {
      this.#excludePatterns = toPatterns(exclude, "options.exclude").map(
        (one) => new Minimatch(normalize(one), SYNTAX),
      );
    } else if (exclude !== undefined && exclude !== null) {
      throw invalidArgType("options.exclude", ["string[]", "function"], exclude);
    }

    const starts = new Map<string, Set<Step>>();
    for (const parts of toPatterns(patterns, "patterns").flatMap((pattern) => new Minimatch(pattern, SYNTAX).set)) {
      const fromTop = parts[0] === "";
      const first = chain(fromTop ? parts.slice(1) : parts);
      if (first) addTo(starts, fromTop ? "/" : ".", first);
    }
    this.#stack.push(...starts);
  }

  *matches(): Generator<Match, undefined> {
    for (let visit = this.#stack.pop(); visit; visit = this.#stack.pop()) {
      for (const [path, entry] of this.#visit(...visit)) {
        if (this.#found.has(path) || this.#matchesExclusion(path)) continue;
        this.#found.add(path);
        const match = this.#withFileTypes ? (entry ?? this.#entryAt(path)) : path;
        if (match) yield match;
      }
    }
  }

  *#visit(directory: string, asked: Set<Step>): Generator<[path: string, entry?: Entry]> {
    // A set also iterates over what is added meanwhile. `**` may match no directory at all.
    for (const step of asked) if (step.part === GLOBSTAR && step.next) asked.add(step.next);
    const steps = [...asked].filter((step) => addTo(this.#taken, directory, step));
    const deeper = new Map<string, Set<Step>>();
    const needsListing = steps.some(({ part }) => typeof part !== "string");

    for (const step of steps) {
      const { part, next } = step;
      if (!next && (part === GLOBSTAR || part === "") && this.#isDirectory(directory)) yield [directory];
      if (typeof part !== "string" || part === "" || (needsListing && part !== "." && part !== "..")) continue;
      const path = join(directory, part);
      if (next) addTo(deeper, path, next);
      else if (this.#entryAt(path) && !this.#callbackExcludes(path)) yield [path];
    }

    for (const entry of needsListing ? this.#list(directory) : []) {
      const { name } = entry;
      const path = directory === "." ? name : join(directory, name);
      if (steps.some(({ part }) => part === GLOBSTAR) && name[0] !== "." && this.#callbackExcludes(name, entry))
        continue;
      const descends = entry.isDirectory() || (entry.isSymbolicLink() && this.#mayFollow(directory, path));
      for (const step of steps) {
        const { part, next } = step;
        if (part === GLOBSTAR) {
          if (name[0] === ".") continue;
          if (descends) addTo(deeper, path, step);
          else if (!next) yield [path, entry];
        } else if (typeof part === "string" ? part === name : part.test(name)) {
          if (!next) yield [path, entry];
          else if (descends || (typeof part === "string" && entry.isSymbolicLink())) addTo(deeper, path, next);
        }
      }
    }

    for (const [path, nextSteps] of deeper) {
      if (this.#matchesExclusion(path) || this.#matchesExclusion(`${path}/`) || this.#callbackExcludes(path)) continue;
      this.#stack.push([path, nextSteps]);
    }
  }

  #locate(path: string): string {
    return isAbsolute(path) ? path : join(this.#root, path);
  }

  /** A directory that cannot be read has no matches. */
  #list(directory: string): Entry[] {
    const location = this.#locate(directory);
    const listing = ops.op_fs_readdir(location, false);
    return typeof listing === "string" ? parseListing(listing, location) : [];
  }

  #entryAt(path: string): Entry | undefined {
    const location = this.#locate(path);
    const stats = tryStat(location, false);
    return stats && new Dirent(basename(location), kindOf(stats), dirname(location));
  }

  #isDirectory(path: string): boolean {
    return tryStat(this.#locate(path))?.isDirectory() ?? false;
  }

  /** Not if the link leads to a directory that the way here has already passed through. */
  #mayFollow(directory: string, link: string): boolean {
    const target = this.#followsLinks ? tryStat(this.#locate(link)) : undefined;
    if (!target?.isDirectory()) return false;
    for (let above = resolve(this.#locate(directory)); ; above = dirname(above)) {
      const stats = tryStat(above);
      if (stats?.ino === target.ino && stats.dev === target.dev) return false;
      if (above === "/") return true;
    }
  }

  #callbackExcludes(path: string, entry?: Entry): boolean {
    if (!this.#excludeCallback || path === ".") return false;
    const subject = this.#withFileTypes ? (entry ?? this.#entryAt(path)) : path;
    return subject !== undefined && !!this.#excludeCallback(subject);
  }

  #matchesExclusion(path: string): boolean {
    return this.#excludePatterns.some((exclusion) => {
      if (isAbsolute(exclusion.pattern) === isAbsolute(path)) return exclusion.match(path);
      const respelled = isAbsolute(path) ? relative(this.#root, path) : resolve(this.#root, path);
      return exclusion.match(path.endsWith("/") ? `${respelled}/` : respelled);
    });
  }
}

/** Whether the step was new there. */
function addTo(places: Map<string, Set<Step>>, directory: string, step: Step): boolean {
  const steps = places.get(directory) ?? new Set();
  places.set(directory, steps);
  return steps.size < steps.add(step).size;
}

/** Checks the arguments at once, and reads directories only as the matches are taken. */
export function findMatches(patterns: unknown, options?: unknown): Generator<Match, undefined> {
  return new Search(patterns, options).matches();
}
