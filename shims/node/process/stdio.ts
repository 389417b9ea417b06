import { bindOps } from "../../internal/core.ts";
import { errnoError } from "../../internal/errors.ts";
import { registerStream, writeOutput } from "../../runtime/output.ts";
import { Pipe } from "../../runtime/pipe.ts";
import { PipeStream } from "../../runtime/pipe-stream.ts";
import { Writable } from "../stream/index.ts";

const ops = bindOps<{ op_pipe_stdin(): number }>();

export function outputStream(name: "stdout" | "stderr"): Writable {
  const stream = new Writable({
    write(chunk: Uint8Array, _encoding, done) {
      writeOutput(name === "stdout" ? "log" : "error", chunk);
      done();
    },
    // As in Node, these two cannot be closed.
    destroy(error, done) {
      done(error);
      Reflect.get(this, "_undestroy").call(this);
    },
  });
  registerStream(name, stream);
  return Object.assign(stream, { fd: name === "stdout" ? 1 : 2, _isStdio: true });
}

export function inputStream(): PipeStream {
  const id = ops.op_pipe_stdin();
  if (id < 0) throw errnoError(-id, "dup");
  const stream = new PipeStream(Pipe.adopt(id), { readable: true, writable: false });
  // A paused stdin does not keep the run going.
  stream.on("pause", () => stream.unref()).on("resume", () => stream.ref());
  return Object.assign(stream, { fd: 0 });
}
