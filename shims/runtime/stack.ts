// Stack traces as Node formats them, with positions as written and without our own frames.
import { bindOps } from "../internal/core.ts";

type CallSite = NodeJS.CallSite;

export interface Position {
  line: number;
  column: number;
}

type Place = Position & { name: string };

const ops = bindOps<{
  /** Null for a script that was not transpiled. */
  op_original_position(name: string, line: number, column: number): Position | null;
  op_caller_place(): Place | null;
}>();

export const SNIPPET_NAME = "snippet.ts";

/** Names the one function of ours whose frame is shown. By it, agent-base tells whether a request is for HTTPS. */
export const HTTPS_FRAME = "node:https";

/** What the worker sets `Error.stackTraceLimit` to, since hidden frames count against it. */
export const CAPTURED_FRAMES = 64;
const SHOWN_FRAMES = 10;

const snippetPositions = new WeakMap<object, Position>();
const errorToString = Error.prototype.toString;
// The snippet may replace the global, and V8 goes on using this one.
const OriginalError = Error;

/** Whether it is in the shims, or in a helper that the transpiler put before the snippet. */
function isOurCode(site: CallSite): boolean {
  const name = site.getFileName();
  if (name !== SNIPPET_NAME) return name?.startsWith("ext:") ?? false;
  return !ops.op_original_position(name, site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0);
}

/** A native frame, such as `Array.map`, is ours if we called it. */
function withoutOurFrames(sites: CallSite[]): CallSite[] {
  let isOurs = true;
  const kept = sites.toReversed().filter((site) => {
    if (site.getLineNumber() !== null) isOurs = isOurCode(site);
    if (!isOurs || site.getFunctionName() !== HTTPS_FRAME) return !isOurs;
    override(site, { toString: () => `request (${HTTPS_FRAME}:1:1)`, getFileName: () => HTTPS_FRAME });
    return true;
  });
  return kept.reverse();
}

function mapEvalOrigin(text: string): string {
  return text.replace(/\(([^()]+):(\d+):(\d+)\)/, (whole, name, line, column) => {
    const original = ops.op_original_position(name, Number(line), Number(column));
    return original ? `(${name}:${original.line}:${original.column})` : whole;
  });
}

function override(site: CallSite, methods: Record<string, () => unknown>): void {
  for (const [name, value] of Object.entries(methods)) Object.defineProperty(site, name, { value, configurable: true });
}

/** One formatter may hand its sites on to another. */
const mappedSites = new WeakSet<CallSite>();

/** Makes a call site in transpiled code tell its place in the source. */
export function mapToSource(site: CallSite): void {
  if (mappedSites.has(site)) return;
  mappedSites.add(site);
  if (site.isEval()) {
    const [text, origin] = [mapEvalOrigin(String(site)), mapEvalOrigin(site.getEvalOrigin() ?? "")];
    override(site, { toString: () => text, getEvalOrigin: () => origin });
    return;
  }
  const [name, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
  const original = name && line && column ? ops.op_original_position(name, line, column) : null;
  if (!original) return;
  const text = String(site).replace(/:\d+:\d+(\)?)$/, `:${original.line}:${original.column}$1`);
  override(site, { toString: () => text, getLineNumber: () => original.line, getColumnNumber: () => original.column });
}

export function ErrorPrepareStackTrace(error: Error, sites: CallSite[]): string {
  return [errorToString.call(error), ...sites].join("\n    at ");
}

// Packages that set their own call the one that they found.
Object.defineProperty(Error, "prepareStackTrace", {
  value: ErrorPrepareStackTrace,
  writable: true,
  configurable: true,
});

/** The frames to show. It also notes where the error is in the snippet. */
export function sitesAsWritten(error: Error, captured: CallSite[]): CallSite[] {
  const sites = withoutOurFrames(captured);
  const inSnippet = sites.find((site) => site.getFileName() === SNIPPET_NAME);
  const isDefaultLimit = OriginalError.stackTraceLimit === CAPTURED_FRAMES && captured.length <= CAPTURED_FRAMES;
  const shown = isDefaultLimit ? sites.slice(0, SHOWN_FRAMES) : sites;
  for (const site of new Set(inSnippet ? [...shown, inSnippet] : shown)) mapToSource(site);
  if (inSnippet)
    snippetPositions.set(error, { line: inSnippet.getLineNumber() ?? 1, column: inSnippet.getColumnNumber() ?? 1 });
  return shown;
}

let snippetFile = SNIPPET_NAME;

export function setSnippetFile(path: string): void {
  snippetFile = path;
}

/** Gives the snippet's frames its whole path, from which packages such as pino resolve names for their caller. */
export function withSnippetFile(sites: CallSite[]): CallSite[] {
  for (const site of sites) if (site.getFileName() === SNIPPET_NAME) override(site, { getFileName: () => snippetFile });
  return sites;
}

/** V8 calls this when an error's `stack` is first read. */
export function prepareStackTrace(error: Error, captured: CallSite[]): unknown {
  const shown = withSnippetFile(sitesAsWritten(error, captured));
  const custom = OriginalError.prepareStackTrace;
  return (typeof custom === "function" ? custom : ErrorPrepareStackTrace).call(OriginalError, error, shown);
}

function readStack(error: object): unknown {
  try {
    return (error as Error).stack;
  } catch {
    return undefined;
  }
}

/** The innermost place in the snippet on the way to an error. */
export function snippetPosition(error: unknown): Position | undefined {
  if (typeof error !== "object" || error === null) return undefined;
  const stack = readStack(error);
  const recorded = snippetPositions.get(error);
  if (recorded) return recorded;
  // An error that was made elsewhere may carry the text of another's stack.
  const written = typeof stack === "string" ? /^ +at (?:async |.*\()?snippet\.ts:(\d+):(\d+)/m.exec(stack) : null;
  return written ? { line: Number(written[1]), column: Number(written[2]) } : undefined;
}

/** The innermost running frame that is not ours, like `snippet.ts:3:7`. */
export function callerLocation(): string {
  const place = ops.op_caller_place();
  return place ? `${place.name}:${place.line}:${place.column}` : SNIPPET_NAME;
}
