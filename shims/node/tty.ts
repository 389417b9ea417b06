// A run has no terminal. The classes exist because packages test streams against them.
import { notSupported } from "../internal/errors.ts";
import { Duplex } from "./stream/index.ts";

const MONOCHROME_DEPTH = 1;
const noTerminal = (what: string) => notSupported(what, "a run has no terminal, so use the streams of `process`");

class ReadStream extends Duplex {
  constructor() {
    super();
    throw noTerminal("tty.ReadStream");
  }
}

class WriteStream extends Duplex {
  constructor() {
    super();
    throw noTerminal("tty.WriteStream");
  }

  // Colour libraries call these two on the prototype.
  getColorDepth(): number {
    return MONOCHROME_DEPTH;
  }

  hasColors(count?: number | object): boolean {
    return typeof count === "number" && count <= 2 ** MONOCHROME_DEPTH;
  }
}

export default { isatty: (_fd: number) => false, ReadStream, WriteStream };
