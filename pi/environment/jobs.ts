// Long work, which comes with each entry that can start some.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Hub } from "./hub.ts";

export function addJobs(pi: ExtensionAPI, hub: Hub): void {
  hub.tools.add(pi, { name: "sprite_job" });
  hub.commands.add(pi, {
    name: "sprite-job",
    summary: "Run long work detached, and follow it",
    usage: "[list | start <command> | poll <id> | cancel <id>]",
    subcommands: ["list", "start", "poll", "cancel"],
    run({ line, env, misused, shared }) {
      const [, action, rest] = /^(\S*)\s*(.*)$/s.exec(line || "list") ?? [];
      if (action === "list" ? rest : !rest) misused();
      const params = action === "start" ? { action, command: rest } : { action, id: rest || undefined };
      const work = env("tool", "sprite_job", JSON.stringify(params));
      return action === "list" ? work : shared(work);
    },
  });
}
