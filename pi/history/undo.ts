// Takes runs back once the user has seen what will change, and tells the model.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { review } from "../dialog/review.ts";
import { type Changes, CONFLICT, type Job, type Listed, type Undone } from "../protocol.ts";
import { Fault, type Server } from "../server.ts";
import type { Ready } from "../session.ts";
import { counted, excerpt, messageOf, oneLine, tell } from "../text.ts";
import { type Palette, paintDiff, paintFiles } from "./paint.ts";

export interface Undo {
  title: string;
  /** Newest first. */
  runs: Listed[];
  /** These are still running, and so are not in the history yet. */
  jobs: Job[];
  force: boolean;
  /** The command that goes ahead in spite of a conflict. */
  forced: string;
}

const SHOWN_FILES = 500;
const SHOWN_BYTES = 400_000;
const NAMED_PATHS = 20;
const LABEL_CHARACTERS = 60;
const FORCE = "A file that has changed since is put back too, and what it holds now is saved first.";

/** Lists the first paths, from the project where they lie in it. */
export function named(paths: string[], total: number, project: string): string {
  const shown = paths
    .slice(0, NAMED_PATHS)
    .map((path) => oneLine(path.startsWith(`${project}/`) ? path.slice(project.length + 1) : path));
  return [...shown, ...(total > shown.length ? [`and ${total - shown.length} more`] : [])].join(", ");
}

function paintRuns(runs: [Listed, Changes][], project: string, palette: Palette): string[] {
  const heading = ({ id, label }: Listed) =>
    palette.fg("accent", `Run ${id}: ${oneLine(excerpt(label, LABEL_CHARACTERS))}`);
  // A diff leaves out directories, so a run that made only those has none.
  const directories = ({ paths, created, changed, removed }: Listed) => [
    `directories: ${named(paths, created + changed + removed, project)}`,
  ];
  const list = runs.flatMap(([run, changes]) => [
    heading(run),
    ...(changes.files.length > 0 ? paintFiles(changes, NAMED_PATHS, palette) : directories(run)),
  ]);
  const diffs = runs.flatMap(([run, changes]) =>
    changes.files.length > 0
      ? ["", palette.fg("accent", `What run ${run.id} did`), ...paintDiff(changes, palette)]
      : [],
  );
  return [...list, ...diffs];
}

function paintJob({ name, command }: Job, palette: Palette): string[] {
  return [
    palette.fg("accent", oneLine(`Job ${name}: ${excerpt(command, LABEL_CHARACTERS)}`)),
    "It is running. It will be stopped, and its changes, which are not shown here, taken back too.",
  ];
}

/** Stops the jobs, and gives the runs with theirs among them, newest first. */
async function withJobsStopped(server: Server, { runs, jobs }: Undo): Promise<Listed[]> {
  if (jobs.length === 0) return runs;
  await Promise.all(jobs.map(({ name }) => server.stopJob(name)));
  const ids = new Set([...runs, ...jobs].map(({ id }) => id));
  return (await server.history()).filter(({ id }) => ids.has(id));
}

function describeUndone({ undoes, restored, removed, lost }: Undone, project: string): string {
  const kinds = Object.entries({ restored, removed, "could not restore": lost }).filter(
    ([, paths]) => paths.length > 0,
  );
  const done = kinds.map(([verb, paths]) => `${verb} ${named(paths, paths.length, project)}`);
  return `Run ${undoes}: ${done.join("; ") || "nothing was left to take back"}.`;
}

function isConflict(error: unknown): boolean {
  return error instanceof Fault && error.code === CONFLICT;
}

/**
 * Takes back the first run, or else a job that began before it. A job's changes may come after those of a newer run, and
 * have to go first then.
 */
async function undoNext(server: Server, runs: Listed[], jobs: Set<string>, force: boolean): Promise<Undone> {
  const [first, ...rest] = runs.map(({ id }) => id);
  const older = rest.filter((id) => jobs.has(id));
  for (const id of older.length > 0 ? [first, ...older] : []) {
    const undone = await server
      .undo(id, false)
      .catch((error) => (isConflict(error) ? undefined : Promise.reject(error)));
    if (undone) return undone;
  }
  return server.undo(first, force);
}

export async function undo(pi: ExtensionAPI, ctx: ExtensionContext, ready: Ready, request: Undo): Promise<void> {
  const { server, status } = ready;
  const { title, jobs, force, forced } = request;
  const bounds = { maxFiles: SHOWN_FILES, maxBytes: Math.ceil(SHOWN_BYTES / request.runs.length) };
  const shown = await Promise.all(
    request.runs.map(async (run): Promise<[Listed, Changes]> => [run, await server.diff(run.id, bounds)]),
  );
  const paint = (palette: Palette) => [
    ...(force ? [FORCE, ""] : []),
    ...jobs.flatMap((job) => paintJob(job, palette)),
    ...paintRuns(shown, status.project, palette),
  ];
  if (!(await review(ctx, { title, paint }, "Yes, take these changes back"))) return tell(ctx, "Nothing was undone.");

  let left = await withJobsStopped(server, request);
  const jobIds = new Set((await server.jobs()).map(({ id }) => id));
  const stopped = jobs.map(({ name }) => `Stopped the job ${oneLine(name)}.`);
  const done: string[] = [];
  const trouble: string[] = [];
  let isUntouched = true;
  let remedy = "";
  try {
    while (left.length > 0) {
      const undone = await undoNext(server, left, jobIds, force);
      done.push(describeUndone(undone, status.project));
      left = left.filter(({ id }) => id !== undone.undoes);
    }
  } catch (error) {
    const ids = left.map(({ id }) => id);
    trouble.push(`Stopped at run ${ids[0]}: ${messageOf(error)}.`, `Not taken back: ${ids.join(", ")}.`);
    // Any other failure may have come half-way through a run's files.
    isUntouched = isConflict(error);
    if (isUntouched) remedy = `To go ahead anyway, run ${forced}. It saves what is there now first.`;
  }

  if (done.length + stopped.length > 0 || !isUntouched) {
    const summary = `The user took back the file changes of ${counted(done.length, "run")}. Do not redo them unasked.`;
    // Not kept for the next turn, which would lose it if Pi quits first.
    const content = [summary, ...stopped, ...done, ...trouble].join("\n");
    pi.sendMessage({ customType: "run-code-undo", content, display: false }, { triggerTurn: false });
  }
  const tookBack = done.length > 0 ? [`Took back ${counted(done.length, "run")}.`, ...done] : [];
  const wayBack = done.length > 0 ? "To bring a run back, choose its undo in /run-code history." : "";
  const advice = trouble.length > 0 ? remedy : wayBack;
  tell(ctx, [...stopped, ...tookBack, ...trouble, advice].join("\n").trim(), trouble.length > 0 ? "error" : "info");
}
