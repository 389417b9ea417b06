// util.getCallSites

import { validateBoolean, validateInteger, validateObject } from "../../internal/validate.ts";

type Options = { sourceMap?: boolean };

/** Frames of our own take up the limit too, before they are dropped. */
const HIDDEN_FRAME_ALLOWANCE = 65;

function capture(count: number): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = { stack: [] as NodeJS.CallSite[] };
  try {
    Error.prepareStackTrace = (_, sites) => sites;
    Error.stackTraceLimit = count + HIDDEN_FRAME_ALLOWANCE;
    Error.captureStackTrace(holder, capture);
    return holder.stack.filter((site) => site.getLineNumber() !== null).slice(0, count);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Positions always refer to the source as written, so `sourceMap` changes nothing. */
export function getCallSites(frameCount: number | Options = 10, options?: Options): object[] {
  if (options === undefined)
    return typeof frameCount === "object" ? getCallSites(10, frameCount) : getCallSites(frameCount, {});
  validateObject(options, "options");
  if (options.sourceMap !== undefined) validateBoolean(options.sourceMap, "options.sourceMap");
  validateInteger(frameCount, "frameCount", 1, 200);
  return capture(frameCount).map((site) => ({
    __proto__: null,
    functionName: site.getFunctionName() ?? "",
    scriptId: site.getScriptHash(),
    scriptName: site.getFileName() ?? "",
    lineNumber: site.getLineNumber(),
    columnNumber: site.getColumnNumber(),
    column: site.getColumnNumber(),
  }));
}
