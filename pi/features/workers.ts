// Tasks spread over a pool of environments.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";
import { splitLocal } from "../environment/words.ts";

export default async function workers(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  addJobs(pi, hub);
  hub.tools.add(pi, { name: "sprite_workers" });
  hub.commands.add(pi, {
    name: "sprite-workers",
    summary: "Run tasks side by side in a pool of environments",
    usage: "[status | shell [--local] <task>... | agent [--local] <prompt>... | pull <task-id> [branch]]",
    subcommands: ["status", "shell", "agent", "pull"],
    run({ env, words, misused, shared }) {
      const [flags, [action = "status", ...rest]] = splitLocal(words());
      if (action.startsWith("-")) misused();
      const work = env("workers", action, ...flags, "--", ...rest);
      return action === "status" ? work : shared(work);
    },
  });
}
