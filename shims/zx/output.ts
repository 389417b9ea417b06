// Mends how zx reads and shows a command's output.
import type { LogEntry } from "zx";
import { Buffer } from "../node/buffer/index.ts";
import { AS_NEW_TEXT, AS_TEXT } from "../runtime/display.ts";
import { asAside } from "../runtime/output.ts";
import { zx } from "./zx.ts";

type Output = InstanceType<typeof zx.ProcessOutput>;

/** The chunks of stderr that zx has passed on. */
const printed = new WeakSet<object>();

function storeOf(output: Output): Record<"stderr" | "stdall", Iterable<string | Buffer>> {
  return Reflect.get(output, "_dto").store;
}

function withEnding(output: Output, shown: string): string {
  const text = shown.replace(/\n$/, "");
  if (output.ok) return text;
  const ending = output.cause?.message ?? (output.signal ? `signal ${output.signal}` : `exit code ${output.exitCode}`);
  return `${text}${text && "\n"}[${ending}]`;
}

export function mendOutput(): void {
  // zx's bundler has put an underscore before these names.
  for (const name of ["ProcessOutput", "ProcessPromise", "Fail"] as const) {
    Object.defineProperty(zx[name], "name", { value: name });
  }
  Object.assign(zx.ProcessOutput.prototype, {
    [AS_TEXT](this: Output): string {
      return withEnding(this, this.stdall);
    },
    [AS_NEW_TEXT](this: Output): string {
      const isPrinted = Array.from(storeOf(this).stderr).every((chunk) => printed.has(Object(chunk)));
      return withEnding(this, isPrinted ? this.stdout : this.stdall);
    },
  });
  // zx passes on a command's stderr. A warning there must not cost the snippet its result.
  zx.defaults.log = new Proxy(zx.log, {
    apply(log, _self, [entry]: [LogEntry]) {
      if (entry.kind !== "stderr") return log(entry);
      if (entry.verbose) printed.add(Object(entry.data));
      return asAside(() => log(entry));
    },
  });
  // zx's goes by way of the text, which ruins binary output.
  zx.ProcessOutput.prototype.buffer = function buffer(this: Output) {
    const chunks = storeOf(this).stdall;
    return Buffer.concat(Array.from(chunks, (chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk)));
  };
}
