// zx shows a command's stdout only when it has ended. At the wall limit, this shows how far each has come.
import { Buffer } from "../node/buffer/index.ts";
import { writeOutput } from "../runtime/output.ts";
import type { Command } from "./zx.ts";

const SHOWN_CHARACTERS = 4000;
const SHOWN_COMMANDS = 5;

const running = new Set<Command>();

/** Gives the function to call when it has ended. */
export function trackCommand(command: Command): () => void {
  running.add(command);
  return () => running.delete(command);
}

export function showUnfinishedOutput(): void {
  const unseen = [...running].filter((command) => !command._piped && !command.isQuiet() && !command.isVerbose());
  for (const command of unseen.slice(0, SHOWN_COMMANDS)) {
    // Each chunk has whole characters, and at least one.
    const chunks = [...(command._zurk?.store.stdout ?? [])].slice(-SHOWN_CHARACTERS);
    const text = chunks.map((chunk) => Buffer.from(chunk.slice(-4 * SHOWN_CHARACTERS)).toString()).join("");
    const end = text.trimEnd().slice(-SHOWN_CHARACTERS);
    if (end) writeOutput("log", `[the last output of \`${command.cmd.slice(0, 100)}\`, which had not ended]\n${end}\n`);
  }
}
