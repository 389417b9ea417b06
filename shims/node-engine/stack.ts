// Gives Node's stack traces the positions as written.
import util from "node:util";
import { getCallSites } from "../node/util/call-sites.ts";
import {
  CAPTURED_FRAMES,
  ErrorPrepareStackTrace,
  HTTPS_FRAME,
  mapToSource,
  sitesAsWritten,
  withSnippetFile,
} from "../runtime/stack.ts";
import { nodesStackFormat } from "./stand-ins/internal/core.ts";

type Prepare = (error: Error, sites: NodeJS.CallSite[]) => unknown;

/** Names the function that imports for the snippet. It has to be compiled under the snippet's path. */
export const IMPORTER_FRAME = "piRunCodeImport";

// Node's own, which adds an error's code to the first line. Before 20.12 there is none to call.
const format = nodesStackFormat ?? ErrorPrepareStackTrace;
const isNodeInternal = (site: NodeJS.CallSite) =>
  site.getFileName()?.startsWith("node:") && site.getFileName() !== HTTPS_FRAME;

Error.stackTraceLimit = CAPTURED_FRAMES;
let prepare: Prepare | undefined = (error, captured) => {
  const sites = sitesAsWritten(
    error,
    captured.filter((site) => !isNodeInternal(site) && site.getFunctionName() !== IMPORTER_FRAME),
  );
  return format.call(Error, error, sites);
};

function forPackage(captured: NodeJS.CallSite[]): NodeJS.CallSite[] {
  const sites = captured.filter((site) => !site.getFileName()?.startsWith("ext:"));
  for (const site of sites) if (!site.getFileName()?.startsWith("node:")) mapToSource(site);
  return withSnippetFile(sites);
}

// A package that sets its own gets the positions and the snippet's path. Most then put back the one that they found.
const ours = new WeakSet<Prepare>([prepare]);
Object.defineProperty(Error, "prepareStackTrace", {
  configurable: true,
  get: () => prepare,
  set(given?: Prepare) {
    const isTheirs = typeof given === "function" && !ours.has(given);
    prepare = isTheirs ? (error, sites) => given.call(Error, error, forPackage(sites)) : given;
    if (isTheirs && prepare) ours.add(prepare);
  },
});

// Node's own reads the stack past this hook, so it would give neither.
if ("getCallSites" in util) Object.assign(util, { getCallSites });
