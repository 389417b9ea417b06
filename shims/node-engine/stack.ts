// Gives Node's stack traces the positions as written.
import {
  CAPTURED_FRAMES,
  ErrorPrepareStackTrace,
  HTTPS_FRAME,
  sitesAsWritten,
  withSnippetFile,
} from "../runtime/stack.ts";
import { nodesStackFormat } from "./stand-ins/internal/core.ts";

type Prepare = (error: Error, sites: NodeJS.CallSite[]) => unknown;

// Node's own, which adds an error's code to the first line. Before 20.12 there is none to call.
const format = nodesStackFormat ?? ErrorPrepareStackTrace;
const isNodeInternal = (site: NodeJS.CallSite) =>
  site.getFileName()?.startsWith("node:") && site.getFileName() !== HTTPS_FRAME;

Error.stackTraceLimit = CAPTURED_FRAMES;
let prepare: Prepare | undefined = (error, captured) => {
  const sites = sitesAsWritten(
    error,
    captured.filter((site) => !isNodeInternal(site)),
  );
  return format.call(Error, error, sites);
};

// A package that sets its own gets the snippet's path too. Most then put back the one that they found.
const ours = new WeakSet<Prepare>([prepare]);
Object.defineProperty(Error, "prepareStackTrace", {
  configurable: true,
  get: () => prepare,
  set(given?: Prepare) {
    const isTheirs = typeof given === "function" && !ours.has(given);
    prepare = isTheirs ? (error, sites) => given.call(Error, error, withSnippetFile(sites)) : given;
    if (isTheirs && prepare) ours.add(prepare);
  },
});
