// Node's own globals, and ours.
import { defineGlobals, defineLazyGlobals } from "../internal/globals.ts";
import { atob, Buffer, btoa } from "../node/buffer/index.ts";
import console from "../node/console.ts";
import process from "../node/process/index.ts";
import { print } from "./display.ts";
import { undo } from "./functions.ts";
import { image } from "./image.ts";
import { makeJobs } from "./jobs.ts";

defineGlobals({ Buffer, atob, btoa, console, process, print, image, undo, jobs: makeJobs() });
defineLazyGlobals({
  navigator: () => require("../web/navigator.ts").navigator,
  wasi: () => require("../wasi/index.ts").wasi,
});
Object.defineProperty(globalThis, Symbol.toStringTag, { value: "global", configurable: true });
