// The module that Node 20 loads into its hooks thread.
export { initialize, load, resolve } from "./hooks.ts";
