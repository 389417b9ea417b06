// node:console: the global console, which writes to the run's output.

import { type Level, replacedWriter, writeOutput } from "../runtime/output.ts";
import { attachConsole, Console } from "./console/console.ts";
import { currentProcess } from "./util/environment.ts";

const globalConsole = Object.create({});

/** Streams assigned to `console._stdout` and `console._stderr`. */
const redirects: { stdout?: NodeJS.WritableStream; stderr?: NodeJS.WritableStream } = {};

attachConsole(globalConsole, {
  groupIndentation: 2,
  inspectOptions: () => undefined,
  write(level: Level, text: string) {
    const redirect = level === "warn" || level === "error" ? redirects.stderr : redirects.stdout;
    const writer = redirect ? (line: string) => redirect.write(line) : replacedWriter(level);
    if (writer) writer(text);
    else writeOutput(level, text);
  },
});

// These speak to an attached debugger, and do nothing in Node without one.
for (const name of ["profile", "profileEnd", "timeStamp"]) globalConsole[name] = () => {};
globalConsole.createTask = () => ({ run: <T>(task: () => T) => task() });
globalConsole.context = () => globalConsole;
globalConsole.Console = Console;

// Loggers such as winston write to these.
for (const name of ["stdout", "stderr"] as const) {
  Object.defineProperty(globalConsole, `_${name}`, {
    configurable: true,
    get: () => redirects[name] ?? currentProcess()[name],
    set(stream) {
      redirects[name] = stream;
    },
  });
}

export default globalConsole as globalThis.Console;
