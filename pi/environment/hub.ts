// What the manifest's entries share in one session: the `serve` child, the selection, the workflows and Pi's tools.
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME, PACKAGE_ROOT } from "../binary.ts";
import { Confinement } from "../confinement.ts";
import { showJobs } from "../jobs.ts";
import type { Status } from "../protocol.ts";
import { Router } from "../routing/router.ts";
import { type Ready, Session } from "../session.ts";
import { messageOf, printable, tell } from "../text.ts";
import { Commands } from "./commands.ts";
import { findMentions } from "./mentions.ts";
import { flagsOf, namesEnvironment, type Selection } from "./selection.ts";
import { Tools } from "./tools.ts";
import { Workflows } from "./workflows.ts";

const STATUS_KEY = `${NAME}-environment`;
/** Modules do not survive `/reload`, which must not move the tools to this machine. */
const ACROSS_RELOAD = Symbol.for(`${NAME}.selection`);
const kept = globalThis as { [ACROSS_RELOAD]?: Selection };

const STOPPED = "the config has stopped selecting an environment since this prompt began.";
const LAPSED =
  "the config that selected an environment has changed since it was trusted. " +
  "The user can run /run-code trust, or /sprite local to use this machine.";

export class Hub {
  readonly session = new Session(() => (this.selection.isLocal ? ["--backend=local"] : flagsOf(this.selection.target)));
  readonly workflows = new Workflows(this);
  readonly commands = new Commands(this);
  readonly tools = new Tools(this);
  readonly confinement = new Confinement(this);
  readonly router: Router;
  /** Each is called when `locate` has found where tools act. */
  readonly watchers: ((ctx: ExtensionContext) => void | Promise<void>)[] = [];
  /** What Pi's flags select. Only the entry that registered them can read them. */
  initialSelection = (): Selection => ({ target: {}, isLocal: false });
  /** Without run_code, the binary is started, and the user asked about it, only for the sake of Pi's tools. */
  isRunCodeOn = (): boolean => false;
  /** The last `locate` set this, unless the binary gave none. */
  status: Status | undefined;
  /** Decided for a whole prompt, so that an edit to the config cannot move its calls to this machine. */
  isRemote = false;
  #selection: Selection | undefined;
  #configuredName: string | undefined;
  #isConfiguredRemote = false;
  #locating: Promise<void> | undefined;
  /** Pi counts as busy already while a prompt is being located. */
  #isPromptLocated = false;
  #failure: string | undefined;
  #shown: string | undefined;

  constructor(pi: ExtensionAPI) {
    pi.on("session_start", ({ reason }, ctx) => {
      if (reason === "reload") this.#selection = kept[ACROSS_RELOAD];
      this.#watchBuild(ctx);
      // Not awaited: Pi need not wait for the child, and an RPC client cannot answer a dialog yet.
      this.locate(ctx).catch((error) => this.session.isOver || tell(ctx, messageOf(error), "error"));
    });

    pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
      this.#isPromptLocated = false;
      await this.locate(ctx).finally(() => {
        this.#isPromptLocated = true;
      });
      // The skills are about tools that the model then lacks.
      const isOurs = ({ filePath }: { filePath: string }) => filePath.startsWith(join(PACKAGE_ROOT, "pi/skills/"));
      if (!this.tools.areOn) options.skills = options.skills.filter((skill) => !isOurs(skill));
    });

    pi.on("session_shutdown", async ({ reason }, ctx) => {
      kept[ACROSS_RELOAD] = reason === "reload" ? this.#selection : undefined;
      this.#show(ctx, undefined);
      this.confinement.hide(ctx);
      this.session.build.watcher = undefined;
      if (reason === "quit" || reason === "reload") this.session.build.stop();
      await Promise.all([this.session.end(), this.workflows.end()]);
    });

    // This comes last, so that its handlers find the prompt located.
    this.router = new Router(pi, this);
  }

  get selection(): Selection {
    this.#selection ??= this.initialSelection();
    return this.#selection;
  }

  /** The environment that commands act on, which need not be where tools do. */
  get targetName(): string | undefined {
    const { sprite, container, image } = this.selection.target;
    return image ? undefined : (sprite ?? container ?? this.#configuredName);
  }

  /** Says whether the tools are in an environment that the model did not go to by itself. */
  get isUsersChoice(): boolean {
    return this.isRemote && !this.selection.isModelsOwn;
  }

  get description(): string {
    if (!this.isRemote) return "this machine";
    return this.status?.environment?.description ?? this.targetName ?? "the configured environment";
  }

  select(ctx: ExtensionContext, selection: Selection): Promise<void> {
    return this.#select(ctx, selection, () => this.locate(ctx));
  }

  /** Selects what `choose` gives, and says whether it gave any. Prompts and commands wait for it. */
  selectIfChosen(ctx: ExtensionContext, choose: () => Promise<Selection | undefined>): Promise<boolean> {
    const choosing = this.located(ctx).then(async () => {
      const selection = this.session.isOver ? undefined : await choose();
      if (!selection || this.session.isOver) return false;
      await this.#select(ctx, selection, () => this.#locate(ctx));
      return true;
    });
    // The caller reports a failure, and the next prompt locates again.
    this.#locating = Promise.allSettled([choosing]).then(() => {});
    return choosing;
  }

  /** An environment that the binary refuses is not kept, since its flags would fail every later command too. */
  async #select(ctx: ExtensionContext, selection: Selection, locate: () => Promise<void>): Promise<void> {
    const before = this.selection;
    this.#selection = selection;
    await locate();
    if (this.status && selection.target.container && !selection.isLocal) {
      // A command in a stopped container starts it, and a tool does not. If this fails, each tool says why.
      await this.workflows.call(ctx, ["sessions", "."]).catch(() => {});
    }
    if (this.status || selection.isLocal || this.#selection !== selection) return;
    const why = this.#failure;
    this.#selection = before;
    await locate();
    throw new Error(`${why}\nTools still act on ${this.description}.`);
  }

  /** The `serve` child, unless it would act on this machine in place of the prompt's environment. */
  async prepare(ctx: ExtensionContext): Promise<Ready> {
    const ready = await this.session.prepare(ctx);
    if (this.isRemote && !this.selection.isLocal && ready.status.backend === "local") {
      throw new Error(this.#hasLapsed(ready.status) ? LAPSED : STOPPED);
    }
    ready.server.onJobs ??= showJobs(ctx);
    return ready;
  }

  /** Asks the binary where tools act now. */
  locate(ctx: ExtensionContext): Promise<void> {
    const locate = () => this.#locate(ctx);
    this.#locating = this.#locating?.then(locate, locate) ?? locate();
    return this.#locating;
  }

  located(ctx: ExtensionContext): Promise<void> {
    return this.#locating ?? this.locate(ctx);
  }

  /** Puts a word on the state of the environment or the sandbox into the status line, or takes it out. */
  showTrouble(ctx: ExtensionContext, trouble: string | undefined): void {
    if (this.session.isOver) return;
    this.#show(ctx, this.isRemote ? `on ${this.description}${trouble ? ` (${trouble})` : ""}` : undefined);
    this.confinement.show(ctx, trouble);
  }

  #show(ctx: ExtensionContext, text: string | undefined): void {
    if (text !== this.#shown) ctx.ui.setStatus(STATUS_KEY, text && printable(text));
    this.#shown = text;
  }

  /** An edited config is ignored until it is trusted again, which would move this session's tools to this machine. */
  #hasLapsed({ backend, trust }: Status): boolean {
    return this.#isConfiguredRemote && !this.selection.isLocal && backend === "local" && trust !== undefined;
  }

  async #locate(ctx: ExtensionContext): Promise<void> {
    const { cwd } = ctx;
    const isNeeded =
      this.isRunCodeOn() ||
      namesEnvironment(this.selection.target) ||
      this.confinement.mayBeWanted(ctx) ||
      (await findMentions(cwd)).mayUse;
    const ready = isNeeded ? await this.session.prepare(ctx).catch(messageOf) : undefined;
    const status = typeof ready === "object" ? ready.status : undefined;
    const maySelect = typeof ready === "string" && (await findMentions(cwd)).maySelect;
    this.#failure = typeof ready === "string" ? ready : undefined;
    if (this.session.isOver) return;
    const { target, isLocal } = this.selection;
    this.status = status;
    const hasLapsed = status !== undefined && this.#hasLapsed(status);
    const mayBeRemote = !isLocal && (namesEnvironment(target) || maySelect);
    this.isRemote = status ? status.backend !== "local" || hasLapsed : mayBeRemote;
    if (status && !isLocal && !namesEnvironment(target) && !hasLapsed) {
      this.#isConfiguredRemote = this.isRemote;
      this.#configuredName = status.environment?.name ?? status.sprites?.sprite;
    }
    await this.confinement.decide(ctx, this.#isPromptLocated && !ctx.isIdle());
    if (this.session.isOver) return;
    this.showTrouble(ctx, status && !hasLapsed ? undefined : "unavailable");
    for (const watcher of this.watchers) await watcher(ctx);
    await this.tools.update(ctx);
  }

  #watchBuild(ctx: ExtensionContext): void {
    const { session } = this;
    session.build.watcher = {
      progress: (text) => ctx.ui.setStatus(NAME, `getting ${NAME}: ${text}`),
      finished(failure) {
        ctx.ui.setStatus(NAME, undefined);
        if (failure !== undefined) tell(ctx, `Getting ${NAME} failed:\n${failure}`, "error");
        else tell(ctx, `${NAME} is installed. ${session.isServing ? "Run /reload to use it." : "run_code is ready."}`);
      },
    };
  }
}
