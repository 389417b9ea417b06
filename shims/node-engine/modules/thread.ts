// The module that Node 20 loads into its hooks thread.
export { initialize, load, resolve } from "./hooks.ts";

// Each frame would name this module by its data: URL, which is the whole of its source.
Error.stackTraceLimit = 0;
