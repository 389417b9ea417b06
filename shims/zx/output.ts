// Mends how zx reads and shows a command's output.
import type { LogEntry } from "zx";
import { Buffer } from "../node/buffer/index.ts";
import { AS_TEXT } from "../runtime/display.ts";
import { asAside } from "../runtime/output.ts";
import { zx } from "./zx.ts";

type Output = InstanceType<typeof zx.ProcessOutput>;

export function mendOutput(): void {
  // zx's bundler has put an underscore before these names.
  for (const name of ["ProcessOutput", "ProcessPromise", "Fail"] as const) {
    Object.defineProperty(zx[name], "name", { value: name });
  }
  Object.assign(zx.ProcessOutput.prototype, {
    [AS_TEXT](this: Output): string {
      const text = this.stdall.replace(/\n$/, "");
      if (this.ok) return text;
      const ending = this.cause?.message ?? (this.signal ? `signal ${this.signal}` : `exit code ${this.exitCode}`);
      return `${text}${text && "\n"}[${ending}]`;
    },
  });
  // zx passes on a command's stderr. A warning there must not cost the snippet its result.
  zx.defaults.log = new Proxy(zx.log, {
    apply: (log, _self, [entry]: [LogEntry]) => (entry.kind === "stderr" ? asAside(() => log(entry)) : log(entry)),
  });
  // zx's goes by way of the text, which ruins binary output.
  zx.ProcessOutput.prototype.buffer = function buffer(this: Output) {
    const chunks: Iterable<string | Buffer> = Reflect.get(this, "_dto").store.stdall;
    return Buffer.concat(Array.from(chunks, (chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk)));
  };
}
