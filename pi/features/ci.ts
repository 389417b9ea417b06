// A command at the branch's head, in an environment of the branch's own.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";

export default async function ci(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  addJobs(pi, hub);
  hub.tools.add(pi, { name: "sprite_ci" });
  hub.commands.add(pi, {
    name: "sprite-ci",
    summary: "Test the branch's head, or the working tree, in its own environment",
    usage: "[--local] [command]",
    subcommands: ["--local"],
    run({ env, line, shared }) {
      // A later `--local` is the command's own.
      const command = line.replace(/^--local(\s+|$)/, "");
      return shared(env("ci", ...(command === line ? [] : ["--local"]), ...(command ? ["--", command] : [])));
    },
  });
}
