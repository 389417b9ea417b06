// The text of the config files that may apply, for a guess when the binary cannot say.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

function directories(directory: string): string[] {
  const parent = dirname(directory);
  return [join(directory, ".pi"), ...(parent === directory ? [getAgentDir()] : directories(parent))];
}

export function configTexts(cwd: string, names: string[]): string[] {
  const files = directories(cwd).flatMap((directory) => names.map((name) => join(directory, name)));
  return files.flatMap((file) => {
    try {
      // Without the zero bytes, UTF-16 reads as well.
      return [readFileSync(file, "latin1").replaceAll("\0", "")];
    } catch {
      return [];
    }
  });
}
