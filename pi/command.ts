// `/run-code`.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "./binary.ts";
import type { Hub } from "./environment/hub.ts";
import { grantsCommand } from "./grants.ts";
import { historyCommand, undoCommand } from "./history/commands.ts";
import { jobsCommand } from "./jobs.ts";
import type { Ready } from "./session.ts";
import { tell } from "./text.ts";

export const SUBCOMMANDS = ["status", "undo", "history", "jobs", "confine", "grants", "trust", "build"];

function describeStatus({ server, status }: Ready, isConfined: boolean): string {
  const { memoryMb, cpuMs, timeoutMs } = status.limits;
  const listed = (entries: string[]) => entries.join(", ") || "none";
  const walls = Object.entries(status.walls).flatMap(([wall, isUp]) => (isUp ? [wall] : []));
  const wall = `${timeoutMs / 1000} s in all`;
  const rows = [
    ["binary", `${server.binary} (${status.version})`],
    ["project", status.project],
    ["profile", status.unsandboxed ? "does not apply: PI_RUN_CODE_UNSANDBOXED is set" : status.profile],
    ["walls", listed(walls)],
    ...status.gaps.map((gap) => ["gap", gap]),
    ["back end", status.backend === "local" ? "local" : (status.environment?.description ?? status.backend)],
    ["limits", status.unsandboxed ? wall : `${memoryMb} MB, ${cpuMs / 1000} s of CPU, ${wall}`],
    ["packages", listed(status.packages.map(({ name, version, global }) => `${name}@${version} as ${global}`))],
    ["tools", status.allTools ? "all" : listed(status.tools)],
    ["confined", isConfined ? "run_code and Pi's own tools" : "only run_code; /run-code confine adds Pi's own tools"],
    ...status.notes.map((note) => ["note", note]),
  ];
  return rows.map(([label, value]) => label.padEnd(10) + value).join("\n");
}

export async function runCommand(pi: ExtensionAPI, line: string, hub: Hub, ctx: ExtensionContext): Promise<void> {
  const { session } = hub;
  const [subcommand, ...words] = line.trim().split(/\s+/);
  if (subcommand === "undo") return undoCommand(pi, ctx, await session.prepare(ctx), words);
  if (subcommand === "confine") return hub.confinement.command(ctx, words);
  if (words.length > 0 || !["", ...SUBCOMMANDS].includes(subcommand))
    throw new Error(`usage: /run-code [${SUBCOMMANDS.join(" | ")}]`);
  if (subcommand === "history") return historyCommand(pi, ctx, await session.prepare(ctx));
  if (subcommand === "jobs") return jobsCommand(ctx, (await session.prepare(ctx)).server);
  if (subcommand === "grants") return grantsCommand(ctx, (await session.prepare(ctx)).server);
  if (subcommand === "build") {
    const { build } = session;
    if (!build.isPossible) throw new Error(`there is no release or source to get ${NAME} from; it runs only on Linux`);
    if (!ctx.hasUI) throw new Error("a build would end with this run of Pi; start it from the terminal interface");
    return build.start();
  }
  if (subcommand === "trust") session.forgetRefusals();
  tell(ctx, describeStatus(await session.prepare(ctx), hub.confinement.isOn));
}
