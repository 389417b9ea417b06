// Setting an environment up from the project's config.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";

export default async function bootstrap(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  addJobs(pi, hub);
  hub.tools.add(pi, { name: "sprite_bootstrap" });
  hub.commands.add(pi, {
    name: "sprite-bootstrap",
    summary: "Clone the repository into an environment, and set it up",
    usage: "[name]",
    run: ({ env, words, shared }) => shared(env("bootstrap", "--", ...words(0, 1))),
  });
}
