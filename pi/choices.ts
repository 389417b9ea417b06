// What the user has answered to the extension's own offers, so that each is made once.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { NAME } from "./binary.ts";
import { messageOf } from "./text.ts";

export interface Choices {
  /** Whether Pi's own tools run in the sandbox. */
  confineTools?: boolean;
  /** The user has declined to get the binary. */
  declinedBinary?: boolean;
}

const FORMAT = 1;

function file(): string {
  return join(getAgentDir(), `${NAME}-choices.json`);
}

/** Throws if the file is damaged, since to forget a choice could take a wall away. */
export function readChoices(): Choices {
  try {
    const { version, ...choices } = JSON.parse(readFileSync(file(), "utf8"));
    if (version !== FORMAT) throw new Error(`it is not of version ${FORMAT}`);
    return choices;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return {};
    throw new Error(`cannot read ${file()}: ${messageOf(error)}. Delete it to be asked again.`);
  }
}

export function rememberChoices(choices: Choices): void {
  const draft = `${file()}.${process.pid}`;
  mkdirSync(dirname(draft), { recursive: true });
  writeFileSync(draft, `${JSON.stringify({ version: FORMAT, ...readChoices(), ...choices })}\n`);
  renameSync(draft, file());
}
