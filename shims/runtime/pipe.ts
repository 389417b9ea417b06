import { bindOps } from "../internal/core.ts";
import { errnoError } from "../internal/errors.ts";
import { errno } from "../internal/system-constants.ts";
import { unwatch } from "./loop.ts";

// Each gives a negative errno when it fails.
const ops = bindOps<{
  op_pipe_pair(kind: Kind, ids: Uint32Array): number;
  op_pipe_read(id: number, into: Uint8Array): number;
  op_pipe_write(id: number, bytes: Uint8Array): number;
  op_pipe_make_blocking(id: number): void;
  op_pipe_shutdown(id: number): void;
  op_pipe_close(id: number): void;
}>();

/** What our end of a pair is for. */
type Kind = "read" | "write" | "duplex";

const CHUNK_BYTES = 64 * 1024;
let scratch: Uint8Array<ArrayBuffer> | undefined;

/** A non-blocking pipe or socket. When a call would block, wait with the loop's `watch`. */
export class Pipe {
  /** Whether waiting on this keeps the run going. */
  referenced = true;
  closed = false;

  private constructor(readonly id: number) {}

  /** Wraps a descriptor that an op has put in the worker's table of pipes. */
  static adopt(id: number): Pipe {
    return new Pipe(id);
  }

  /** `theirs` is only for handing over, to a command or to the supervisor. */
  static pair(kind: Kind): { ours: Pipe; theirs: Pipe } {
    const ids = new Uint32Array(2);
    const status = ops.op_pipe_pair(kind, ids);
    if (status < 0) throw errnoError(-status, "pipe");
    return { ours: new Pipe(ids[0]), theirs: new Pipe(ids[1]) };
  }

  /** The count of bytes read: 0 at the end of the stream, `undefined` if none are there yet. */
  readInto(bytes: Uint8Array): number | undefined {
    const count = ops.op_pipe_read(this.id, bytes);
    if (count === -errno.EAGAIN) return undefined;
    if (count < 0) throw errnoError(-count, "read");
    return count;
  }

  /** New bytes: `null` at the end of the stream, `undefined` if none are there yet. */
  read(): Uint8Array<ArrayBuffer> | null | undefined {
    scratch ??= new Uint8Array(CHUNK_BYTES);
    const count = this.readInto(scratch);
    if (count === undefined) return undefined;
    return count === 0 ? null : scratch.slice(0, count);
  }

  /** The count of bytes written, which is 0 while the pipe is full. */
  write(bytes: Uint8Array): number {
    const count = ops.op_pipe_write(this.id, bytes);
    if (count === -errno.EAGAIN) return 0;
    if (count < 0) throw errnoError(-count, "write");
    return count;
  }

  /** Programs expect that of their standard streams. */
  makeBlocking(): void {
    ops.op_pipe_make_blocking(this.id);
  }

  /** Ends our writing on a duplex pipe; reading goes on. */
  shutdown(): void {
    ops.op_pipe_shutdown(this.id);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    unwatch(this);
    ops.op_pipe_close(this.id);
  }
}
