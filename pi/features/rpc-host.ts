// A Pi that lives in the environment, behind HTTP.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { joinHub } from "../environment/join.ts";

export default async function rpcHost(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  hub.tools.add(pi, { name: "sprite_rpc_host" });
  hub.commands.add(pi, {
    name: "sprite-rpc",
    summary: "Run Pi as a service in the environment",
    usage: "[status | install | proxy [local-port] | remove]",
    subcommands: ["status", "install", "proxy", "remove"],
    run({ env, words, misused, shared }) {
      const [action = "status", ...rest] = words(0, 2);
      if (action.startsWith("-")) misused();
      const work = env("rpc", ".", action, "--", ...rest);
      return ["status", "proxy"].includes(action) ? work : shared(work);
    },
  });
}
