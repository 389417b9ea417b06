// Whether Pi's own tools run in the sandbox: the config's word, the user's choice, and the offer of it.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "./binary.ts";
import { readChoices, rememberChoices } from "./choices.ts";
import { configTexts } from "./config-texts.ts";
import type { Hub } from "./environment/hub.ts";
import { ask, messageOf, printable, tell } from "./text.ts";

const STATUS_KEY = `${NAME}-confinement`;
/** Any value but false counts, since it may be the very fault for which the binary refuses the file. */
const MENTION = /"confineTools"(?!\s*:\s*false\b)/;
const OFFER = `run_code has a sandbox, but Pi's bash, read, write, edit, grep, find and ls can do all that you can.
Confined, they keep to the same policy and ask you for anything more, and /run-code undo takes back a whole prompt.
Your own ! commands stay free. You are asked this once; /run-code confine [off] changes it later.`;

export class Confinement {
  /** Nothing turns this off while a prompt is in progress. */
  isOn = false;
  readonly #hub: Hub;
  /** What the config said when the binary last accepted it. */
  #isConfigured = false;
  #wasOffered = false;
  #complaint: string | undefined;
  #shown: string | undefined;

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Guesses without the binary, and errs toward yes. */
  mayBeWanted(ctx: ExtensionContext): boolean {
    return (
      this.#isConfigured ||
      this.#choice(ctx) ||
      configTexts(ctx.cwd, [`${NAME}.json`]).some((text) => MENTION.test(text))
    );
  }

  /** The hub calls this once it has the binary's status, or knows that there is none. */
  async decide(ctx: ExtensionContext, isMidPrompt: boolean): Promise<void> {
    const { status, session } = this.#hub;
    if (status) this.#isConfigured = status.confineTools === true;
    if (!isMidPrompt && this.#isOfferDue(ctx)) await this.#offer(ctx);
    if (session.isOver) return;
    const isWanted = status ? this.#isConfigured || this.#choice(ctx) === true : this.mayBeWanted(ctx);
    this.isOn = isWanted || (this.isOn && isMidPrompt);
  }

  /** Runs `/run-code confine`. */
  async command(ctx: ExtensionContext, words: string[]): Promise<void> {
    const word = words.join(" ");
    if (!["", "on", "off"].includes(word)) throw new Error("usage: /run-code confine [on | off]");
    const isWanted = word !== "off";
    // A choice that cannot be honoured would only stop every tool.
    if (isWanted) await this.#hub.session.prepare(ctx);
    rememberChoices({ confineTools: isWanted });
    await this.#hub.locate(ctx);
    if (isWanted) return tell(ctx, "Pi's tools run in the sandbox, in every project, until /run-code confine off.");
    if (this.#hub.status ? this.#isConfigured : this.mayBeWanted(ctx)) {
      throw new Error(`Pi's tools stay confined, because a ${NAME}.json sets "confineTools". Take it out there.`);
    }
    tell(ctx, this.isOn ? "Pi's tools stay confined until this prompt ends." : "Pi's tools are no longer confined.");
  }

  /** Updates the status line. An environment has a line of its own. */
  show(ctx: ExtensionContext, trouble: string | undefined): void {
    const { status, isRemote } = this.#hub;
    const remark = trouble ?? (status?.profile === "workspace" ? undefined : `${status?.profile} profile`);
    this.#set(ctx, this.isOn && !isRemote ? `tools confined${remark ? ` (${remark})` : ""}` : undefined);
  }

  hide(ctx: ExtensionContext): void {
    this.#set(ctx, undefined);
  }

  #set(ctx: ExtensionContext, text: string | undefined): void {
    if (text !== this.#shown) ctx.ui.setStatus(STATUS_KEY, text && printable(text));
    this.#shown = text;
  }

  /** A damaged file may have held a yes, and so counts as one. */
  #choice(ctx: ExtensionContext): boolean | undefined {
    try {
      return readChoices().confineTools;
    } catch (error) {
      const complaint = `Pi's tools are confined, since ${NAME} ${messageOf(error)}`;
      if (complaint !== this.#complaint) tell(ctx, complaint, "warning");
      this.#complaint = complaint;
      return true;
    }
  }

  #isOfferDue(ctx: ExtensionContext): boolean {
    const { status, isRemote } = this.#hub;
    if (this.#wasOffered || ctx.mode !== "tui" || !status || isRemote) return false;
    // The box holds all of Pi already, and would forget the answer.
    if (process.env.PI_RUN_CODE_IN_BOX) return false;
    // The host profile would confine nothing, and `none` would stop every tool.
    const wouldHelp = ["workspace", "read-only"].includes(status.profile) && !status.unsandboxed;
    return wouldHelp && status.confineTools === undefined && this.#choice(ctx) === undefined;
  }

  async #offer(ctx: ExtensionContext): Promise<void> {
    this.#wasOffered = true;
    const confineTools = await ask(ctx, "Run Pi's own tools in the sandbox too?", OFFER, "Yes, confine them");
    if (!this.#hub.session.isOver) rememberChoices({ confineTools });
  }
}
