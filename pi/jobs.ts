// The session's jobs, in the status line and in `/run-code jobs`.
import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "./binary.ts";
import { review } from "./dialog/review.ts";
import type { Job } from "./protocol.ts";
import type { Server } from "./server.ts";
import { choose, excerpt, oneLine, printable, tell } from "./text.ts";

const STATUS_KEY = `${NAME}-jobs`;
const NAME_CHARACTERS = 30;
const COMMAND_CHARACTERS = 60;
const LOG_LINES = 30;

function nameOf({ name }: Job): string {
  return oneLine(excerpt(name, NAME_CHARACTERS));
}

function describe(job: Job): string {
  const ended = job.exitCode === undefined ? "ended" : `exited with ${job.exitCode}`;
  return `${nameOf(job)} · ${job.running ? "running" : ended} · ${oneLine(excerpt(job.command, COMMAND_CHARACTERS))}`;
}

/** Gives a listener that keeps the running jobs in the status line. */
export function showJobs({ ui }: ExtensionContext): (jobs: Job[]) => void {
  let shown: string | undefined;
  return (jobs) => {
    const running = jobs.filter((job) => job.running).map(nameOf);
    const text = running.length > 0 ? `jobs: ${running.join(", ")}` : undefined;
    if (text !== shown) ui.setStatus(STATUS_KEY, text);
    shown = text;
  };
}

export async function jobsCommand(ctx: ExtensionContext, server: Server): Promise<void> {
  const jobs = await server.jobs();
  if (jobs.length === 0) return tell(ctx, "This session has no jobs. A snippet starts one with jobs.start().");
  const options = jobs.map(describe);
  if (!ctx.hasUI) return tell(ctx, options.join("\n"));
  const job = jobs[options.indexOf((await choose(ctx, "Choose a job to see its log, and to stop it", options)) ?? "")];
  if (!job) return;
  // Servers colour their logs, and spelled-out codes would bury the text.
  const log = printable(stripVTControlCharacters(await server.jobLogs(job.name))).trimEnd() || "(no output)";
  const lines = [describe(job), "", ...log.split("\n").slice(-LOG_LINES)];
  if (!job.running) return tell(ctx, lines.join("\n"));
  const name = nameOf(job);
  if (!(await review(ctx, { title: `Stop the job ${name}?`, paint: () => lines }, "Yes, stop it"))) return;
  await server.stopJob(job.name);
  tell(ctx, `Stopped the job ${name}.`);
}
