// Node's own globals, and ours.
import { defineGlobals, defineLazyGlobals } from "../internal/globals.ts";
import { Buffer } from "../node/buffer/index.ts";
import console from "../node/console.ts";
import process from "../node/process/index.ts";
import { print } from "./display.ts";

defineGlobals({ Buffer, console, process, print });
defineLazyGlobals({ navigator: () => require("../web/navigator.ts").navigator });
Object.defineProperty(globalThis, Symbol.toStringTag, { value: "global", configurable: true });

