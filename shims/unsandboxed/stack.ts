// Gives Node's stack traces the positions as written.
import { CAPTURED_FRAMES, ErrorPrepareStackTrace, sitesAsWritten } from "../runtime/stack.ts";
import { nodesStackFormat } from "./stand-ins/internal/core.ts";

// Node's own, which adds an error's code to the first line. Before 20.12 there is none to call.
const format = nodesStackFormat ?? ErrorPrepareStackTrace;
const isNodeInternal = (site: NodeJS.CallSite) => site.getFileName()?.startsWith("node:");

Error.stackTraceLimit = CAPTURED_FRAMES;
Error.prepareStackTrace = (error, captured) => {
  const sites = sitesAsWritten(
    error,
    captured.filter((site) => !isNodeInternal(site)),
  );
  return format.call(Error, error, sites);
};
