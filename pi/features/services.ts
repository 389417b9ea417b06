// Processes that live on in the environment between calls.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { joinHub } from "../environment/join.ts";

export default async function services(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  hub.tools.add(pi, { name: "sprite_service" });
  hub.commands.add(pi, {
    name: "sprite-services",
    summary: "List the environment's services",
    run: ({ env, words }) => env("services", ".", ...words(0, 0)),
  });
  hub.commands.add(pi, {
    name: "sprite-service",
    summary: "Manage the environment's services",
    usage:
      "[list | get <name> | create <name> <cmd> [args...] | start <name> | stop <name> | restart <name> | logs <name> [lines] | delete <name> | reconcile]",
    subcommands: ["list", "get", "create", "start", "stop", "restart", "logs", "delete", "reconcile"],
    run({ env, words, misused, shared }) {
      const [action = "list", ...rest] = words();
      if (action.startsWith("-")) misused();
      const work = env("service", ".", action, "--", ...rest);
      return ["list", "get", "logs"].includes(action) ? work : shared(work);
    },
  });
}
