// Tasks spread over a pool of environments.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";

export default async function workers(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  addJobs(pi, hub);
  hub.tools.add(pi, { name: "sprite_workers" });
  hub.commands.add(pi, {
    name: "sprite-workers",
    summary: "Run tasks side by side in a pool of environments",
    usage: "[status | shell <task>... | agent <prompt>...]",
    subcommands: ["status", "shell", "agent"],
    run({ env, words, misused, shared }) {
      const [action = "status", ...tasks] = words();
      if (action.startsWith("-")) misused();
      const work = env("workers", action, "--", ...tasks);
      return action === "status" ? work : shared(work);
    },
  });
}
