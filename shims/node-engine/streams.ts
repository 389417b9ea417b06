// Sends the console and the standard streams to the run's output, with the level of each line.
import { Writable } from "node:stream";
import { type Level, writeOutput } from "../runtime/output.ts";

let consoleLevel: Level | undefined;

function replaceStream(name: "stdout" | "stderr", fd: number, levels: Level[]): void {
  const stream = new Writable({
    write(chunk: Uint8Array, _encoding, done) {
      writeOutput(levels.find((level) => level === consoleLevel) ?? levels[0], chunk);
      done();
    },
  });
  // Node never closes these.
  const end = (...args: unknown[]) => {
    if (typeof args[0] === "string" || args[0] instanceof Uint8Array) stream.write(args[0]);
    process.nextTick(() => stream.emit("finish"));
    return stream;
  };
  Object.assign(stream, { fd, end, destroy: () => stream, _isStdio: true });
  Object.defineProperty(process, name, { value: stream, enumerable: true, configurable: true });
}

replaceStream("stdout", 1, ["log", "info", "debug"]);
replaceStream("stderr", 2, ["error", "warn"]);

for (const level of ["info", "debug", "warn"] as const) {
  console[level] = new Proxy(console[level], {
    apply(print, self, args) {
      consoleLevel = level;
      try {
        Reflect.apply(print, self, args);
      } finally {
        consoleLevel = undefined;
      }
    },
  });
}
