import process from "../node/process/index.ts";
import { zx } from "./zx.ts";

/** On the `PATH`, or in the usual places if that is withheld. */
export function findProgram(name: string): string | null {
  // Reading a withheld variable would leave a note.
  const path = "PATH" in process.env ? process.env.PATH : "/usr/local/bin:/usr/bin:/bin";
  return zx.which.sync(name, { nothrow: true, path });
}
