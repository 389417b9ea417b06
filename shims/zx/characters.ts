import { Buffer } from "../node/buffer/index.ts";

/** How many bytes at the end begin a UTF-8 character without finishing it. */
function unfinishedLength(bytes: Uint8Array): number {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const leadingOnes = Math.clz32(~bytes[bytes.length - count] << 24);
    if (leadingOnes !== 1) return leadingOnes > count && leadingOnes <= 4 ? count : 0;
  }
  return 0;
}

/**
 * zx decodes each chunk by itself, so no chunk may end inside a character. Gives a function from each chunk of
 * a stream, or null at its end, to what can be passed on by then. The bytes stay as they are.
 */
export function wholeCharacters(): (chunk: Buffer | null) => (Buffer | null)[] {
  let held: Buffer | undefined;
  return (chunk) => {
    if (chunk === null) return held ? [held, null] : [null];
    const bytes = held ? Buffer.concat([held, chunk]) : chunk;
    const whole = bytes.length - unfinishedLength(bytes);
    held = whole < bytes.length ? bytes.subarray(whole) : undefined;
    return whole > 0 ? [bytes.subarray(0, whole)] : [];
  };
}
