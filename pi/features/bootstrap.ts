// Setting an environment up from the project's config.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";
import { splitLocal } from "../environment/words.ts";

export default async function bootstrap(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  addJobs(pi, hub);
  hub.tools.add(pi, { name: "sprite_bootstrap" });
  hub.commands.add(pi, {
    name: "sprite-bootstrap",
    summary: "Clone the repository into an environment, and set it up",
    usage: "[--local] [name]",
    subcommands: ["--local"],
    run({ env, words, misused, shared }) {
      const [flags, names] = splitLocal(words());
      return names.length > 1 ? misused() : shared(env("bootstrap", ...flags, "--", ...names));
    },
  });
}
