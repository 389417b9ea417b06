// The end of a throwaway home.
import { rmSync } from "node:fs";

const ATTEMPTS = 200;
const PAUSE_MS = 50;

/**
 * Removes a home in which the binary has run. That exits without waiting for its fork server or a sweep, which may still add
 * entries or hold a directory that only they can open up. The retries of `rmSync` itself leave out `EACCES`.
 */
export function removeHome(path) {
  for (let attempt = 1; ; attempt++) {
    try {
      return rmSync(path, { recursive: true, force: true });
    } catch (error) {
      if (attempt === ATTEMPTS) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
    }
  }
}
