// Slash commands that are workflows of the binary.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "../binary.ts";
import { messageOf, printable } from "../text.ts";
import type { Outcome } from "./child.ts";
import type { Hub } from "./hub.ts";
import { showOutput, tellModel } from "./output.ts";
import { splitWords } from "./words.ts";

/** After this, long work goes on in the background and is polled. */
const WAIT = "--wait=240";

export interface Invocation {
  ctx: ExtensionContext;
  /** All that follows the command's name. */
  line: string;
  /** The line in words. It fails with the usage unless there are between `least` and `most`. */
  words(least?: number, most?: number): string[];
  misused(): never;
  /** Runs `pi-run-code env`. Put `--` before what the user typed. */
  env(...args: string[]): Promise<Outcome>;
  /** Tells the model the outcome of something that bears on its work. The remark follows a success. */
  shared(work: Promise<Outcome>, remark?: string): Promise<Outcome>;
}

export interface Command {
  name: string;
  summary: string;
  usage?: string;
  subcommands?: string[];
  run(invocation: Invocation): Promise<Outcome>;
}

export class Commands {
  /** Pi is told of the commands only once they are wanted, since it lists all that it knows. */
  areShown = false;
  readonly #hub: Hub;
  readonly #offered = new Map<string, { pi: ExtensionAPI; command: Command }>();

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Several entries may bring the same command. */
  add(pi: ExtensionAPI, command: Command): void {
    if (!this.has(command.name)) this.#offered.set(command.name, { pi, command });
  }

  has(name: string): boolean {
    return this.#offered.has(name);
  }

  show(): void {
    this.areShown = true;
    for (const { pi, command } of this.#offered.values()) {
      const { name, summary, usage, subcommands = [] } = command;
      pi.registerCommand(name, {
        description: usage ? `${summary}: ${usage}` : summary,
        getArgumentCompletions: (prefix) =>
          subcommands.filter((word) => word.startsWith(prefix)).map((word) => ({ value: word, label: word })),
        handler: (line, ctx) => this.run(name, line.trim(), ctx),
      });
    }
  }

  async run(name: string, line: string, ctx: ExtensionContext): Promise<void> {
    const offer = this.#offered.get(name);
    if (!offer) throw new Error(`there is no command /${name}`);
    const { usage = "", run } = offer.command;
    const { session, workflows } = this.#hub;
    let hasShownProgress = false;
    const progress = (text: string | undefined) => {
      hasShownProgress = true;
      if (!session.isOver) ctx.ui.setStatus(`${NAME}-${name}`, text && printable(`/${name}: ${text}`));
    };
    const misused = (): never => {
      throw new Error(`usage: /${name} ${usage}`.trim());
    };
    const words = (least = 0, most = Infinity) => {
      const found = splitWords(line);
      return found.length < least || found.length > most ? misused() : found;
    };
    const env = (...args: string[]) => workflows.call(ctx, [WAIT, ...args], { progress });

    const typed = `/${name} ${line}`.trim();
    const shared = async (work: Promise<Outcome>, remark?: string) => {
      const outcome = await work;
      const wasTried = !outcome.isDeclined && outcome.error?.kind !== "usage";
      if (wasTried && !session.isOver) tellModel(offer.pi, typed, outcome, remark);
      return outcome;
    };

    const outcome = await this.#hub
      .located(ctx)
      .then(() => run({ ctx, line, words, misused, env, shared }))
      .catch((error) => ({ ok: false, text: messageOf(error) }));
    if (hasShownProgress) progress(undefined);
    if (!session.isOver) showOutput(offer.pi, ctx, typed, outcome);
  }
}
