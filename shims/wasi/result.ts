// What `wasi.run` gives: plain data, which reads like a command's output.
import type { ProcessOutput } from "zx";
import { Buffer } from "../node/buffer/index.ts";
import { wholeCharacters } from "../zx/characters.ts";
import { zx } from "../zx/zx.ts";

const METHODS = ["text", "json", "lines", "buffer", "toString"] as const;

export type Piece = [isStderr: boolean, bytes: Uint8Array];
export type Result = Pick<ProcessOutput, "stdout" | "stderr" | "exitCode" | (typeof METHODS)[number]>;

function toOutput(code: number, pieces: Piece[]): ProcessOutput {
  const store = { stdout: [] as Buffer[], stderr: [] as Buffer[], stdall: [] as Buffer[] };
  const cutters = { stdout: wholeCharacters(), stderr: wholeCharacters() };
  const keep = (stream: keyof typeof cutters, bytes: Buffer | null) => {
    const chunks = cutters[stream](bytes).filter((chunk) => chunk !== null);
    store[stream].push(...chunks);
    store.stdall.push(...chunks);
  };
  for (const [isStderr, { buffer, byteOffset, length }] of pieces) {
    keep(isStderr ? "stderr" : "stdout", Buffer.from(buffer, byteOffset, length));
  }
  keep("stdout", null);
  keep("stderr", null);
  return new zx.ProcessOutput({ code, signal: null, duration: 0, error: null, from: "", store });
}

export function toResult(exitCode: number, pieces: Piece[]): Result {
  const output = toOutput(exitCode, pieces);
  const methods = METHODS.map((name) => [name, { value: output[name].bind(output) }]);
  const fields = { stdout: output.stdout, stderr: output.stderr, exitCode };
  return Object.defineProperties(fields, Object.fromEntries(methods)) as Result;
}
