// `/run-code undo` and `/run-code history`.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "../binary.ts";
import type { Listed } from "../protocol.ts";
import type { Ready } from "../session.ts";
import { choose, counted, excerpt, oneLine, tell } from "../text.ts";
import { lastPrompt } from "./prompts.ts";
import { named, type Undo, undo } from "./undo.ts";

const LISTED_RUNS = 200;
const EXCERPT_CHARACTERS = 40;
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

function requireUser(ctx: ExtensionContext): void {
  if (!ctx.hasUI) throw new Error(`there is nobody to confirm an undo; use \`${NAME} history\` and \`${NAME} undo\``);
  if (!ctx.isIdle()) throw new Error("the agent is still working; stop it or let it finish, and then undo");
}

function undoOf(run: Listed, force: boolean): Undo {
  if (run.undone) throw new Error(`run ${run.id} has been undone already`);
  const title = run.undoes ? `Bring back run ${run.undoes}, by undoing its undo?` : `Undo run ${run.id}?`;
  return { title, runs: [run], jobs: [], force, forced: `/run-code undo ${run.id} --force` };
}

export async function undoCommand(pi: ExtensionAPI, ctx: ExtensionContext, ready: Ready, words: string[]) {
  const force = words.includes("--force");
  const [id, ...surplus] = words.filter((word) => word !== "--force");
  if (surplus.length > 0 || id?.startsWith("-")) throw new Error("usage: /run-code undo [ID] [--force]");
  requireUser(ctx);
  const history = await ready.server.history();
  if (id !== undefined) {
    const run = history.find((each) => each.id === id);
    if (!run) throw new Error(`this project's history has no run ${id}; see /run-code history`);
    return undo(pi, ctx, ready, undoOf(run, force));
  }
  const prompt = lastPrompt(ctx, history, await ready.server.jobs());
  if (!prompt) return tell(ctx, "No run of this session is left to undo. /run-code history has all of the project's.");
  const { runs, jobs, text } = prompt;
  const parts = [runs.length > 0 && counted(runs.length, "run"), jobs.length > 0 && counted(jobs.length, "job")];
  const title = `Undo ${parts.filter(Boolean).join(" and ")} of the prompt "${excerpt(text, EXCERPT_CHARACTERS)}"?`;
  return undo(pi, ctx, ready, { title, runs, jobs, force, forced: "/run-code undo --force" });
}

function describeRun({ id, time, label, created, changed, removed, paths, undone }: Listed, project: string): string {
  const seconds = Math.max(0, Date.now() / 1000 - time);
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["s", 1];
  const age = `${Math.floor(seconds / length)} ${unit} ago`.padStart(10);
  const files = excerpt(named(paths.slice(0, 2), created + changed + removed, project), EXCERPT_CHARACTERS);
  return oneLine(
    `${id} ${age}  ${undone ? "(undone) " : ""}${files || "no file"} · ${excerpt(label, EXCERPT_CHARACTERS)}`,
  );
}

export async function historyCommand(pi: ExtensionAPI, ctx: ExtensionContext, ready: Ready) {
  requireUser(ctx);
  const history = await ready.server.history();
  if (history.length === 0) return tell(ctx, "No run has changed a file in this project.");
  const options = history.slice(0, LISTED_RUNS).map((run) => describeRun(run, ready.status.project));
  const chosen = await choose(ctx, "Choose a run to see its diff, and to undo it", options);
  const run = chosen === undefined ? undefined : history[options.indexOf(chosen)];
  if (!run) return;
  // For a run that is undone, what is left to do is to bring it back.
  const itsUndo = history.find(({ undoes, undone }) => run.undone && undoes === run.id && !undone);
  return undo(pi, ctx, ready, undoOf(itsUndo ?? run, false));
}
