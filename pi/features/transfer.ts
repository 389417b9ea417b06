// Carrying files and commits into an environment and back.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { joinHub } from "../environment/join.ts";
import { rememberRuns } from "../history/prompts.ts";

export default async function transfer(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  hub.tools.add(pi, {
    name: "sprite_transfer",
    // So that the calls beside it do not change files that are on their way.
    executionMode: "sequential",
    finish(outcome) {
      // A pull that fails for some files has still written the others.
      if (outcome.id) rememberRuns(pi, [outcome.id]);
      return outcome;
    },
  });
  hub.commands.add(pi, {
    name: "sprite-push",
    summary: "Send the working tree and unpushed commits to an environment",
    usage: "[name]",
    run: ({ env, words, shared }) => shared(env("push", "--", words(0, 1)[0] ?? ".")),
  });
  hub.commands.add(pi, {
    name: "sprite-pull",
    summary: "Bring an environment's changes and commits to this machine",
    usage: "[name]",
    run: ({ env, words, shared }) => shared(env("pull", "--", words(0, 1)[0] ?? ".")),
  });
  hub.commands.add(pi, {
    name: "sprite-cp",
    summary: "Copy a file or a tree, where .:path is in the selected environment",
    usage: "<[name:]source> <[name:]destination>",
    run: ({ env, words, shared }) => shared(env("cp", "--", ...words(2, 2))),
  });
}
