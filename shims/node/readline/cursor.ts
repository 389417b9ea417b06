// The escape sequences that move a terminal's cursor and clear its screen.
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";

type Output = NodeJS.WritableStream | null | undefined;
type Callback = (error?: Error | null) => void;

const CSI = "\x1b[";

export const sequences = {
  cursorTo: (x: number, y?: number) => (typeof y === "number" ? `${CSI}${y + 1};${x + 1}H` : `${CSI}${x + 1}G`),
  moveCursor(dx: number, dy: number): string {
    const step = (distance: number, back: string, forward: string) =>
      distance ? `${CSI}${Math.abs(distance)}${distance < 0 ? back : forward}` : "";
    return step(dx, "D", "C") + step(dy, "A", "B");
  },
  clearLine: (direction: number) => `${CSI}${direction < 0 ? 1 : direction > 0 ? 0 : 2}K`,
  clearScreenDown: () => `${CSI}0J`,
};

function send(stream: Output, sequence: string, callback?: Callback): boolean {
  if (callback !== undefined) validateFunction(callback, "callback");
  if (stream && sequence) return stream.write(sequence, callback);
  if (callback) nextTick(callback, null);
  return true;
}

export function cursorTo(stream: Output, x: number, y?: number | Callback, callback?: Callback): boolean {
  if (typeof y === "function") return cursorTo(stream, x, undefined, y);
  if (Number.isNaN(x)) throw invalidArgValue("x", x);
  if (Number.isNaN(y)) throw invalidArgValue("y", y);
  if (stream && typeof x !== "number" && typeof y === "number") {
    throw nodeError(TypeError, "ERR_INVALID_CURSOR_POS", "Cannot set cursor row without setting its column");
  }
  return send(stream, typeof x === "number" ? sequences.cursorTo(x, y) : "", callback);
}

export function moveCursor(stream: Output, dx: number, dy: number, callback?: Callback): boolean {
  return send(stream, sequences.moveCursor(dx, dy), callback);
}

export function clearLine(stream: Output, direction: number, callback?: Callback): boolean {
  return send(stream, sequences.clearLine(direction), callback);
}

export function clearScreenDown(stream: Output, callback?: Callback): boolean {
  return send(stream, sequences.clearScreenDown(), callback);
}
