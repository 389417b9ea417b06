// Mends how zx reads and shows a command's output.
import { Buffer } from "../node/buffer/index.ts";
import { AS_TEXT } from "../runtime/display.ts";
import { PipeStream } from "../runtime/pipe-stream.ts";
import { zx } from "./zx.ts";

/** How many bytes at the end begin a UTF-8 character without finishing it. */
function unfinishedLength(bytes: Uint8Array): number {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const leadingOnes = Math.clz32(~bytes[bytes.length - count] << 24);
    if (leadingOnes !== 1) return leadingOnes > count && leadingOnes <= 4 ? count : 0;
  }
  return 0;
}

/** zx decodes each chunk by itself, so no chunk may end inside a character. The bytes stay as they are. */
export class WholeCharacterStream extends PipeStream {
  #held: Buffer | undefined;

  protected override receive(chunk: Buffer | null): void {
    const held = this.#held;
    this.#held = undefined;
    if (chunk === null) {
      if (held) super.receive(held);
      super.receive(null);
      return;
    }
    const bytes = held ? Buffer.concat([held, chunk]) : chunk;
    const whole = bytes.length - unfinishedLength(bytes);
    if (whole < bytes.length) this.#held = bytes.subarray(whole);
    if (whole > 0) super.receive(bytes.subarray(0, whole));
    else this._read();
  }
}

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
  // zx's goes by way of the text, which ruins binary output.
  zx.ProcessOutput.prototype.buffer = function buffer(this: Output) {
    const chunks: Iterable<string | Buffer> = Reflect.get(this, "_dto").store.stdall;
    return Buffer.concat(Array.from(chunks, (chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk)));
  };
}
