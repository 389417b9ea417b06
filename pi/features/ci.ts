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
    summary: "Test the branch's head in its own environment",
    usage: "[command]",
    run: ({ env, line, shared }) => shared(env("ci", ...(line ? ["--", line] : []))),
  });
}
