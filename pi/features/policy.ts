// The environment's network, privilege and memory policy.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { joinHub } from "../environment/join.ts";

export default async function policy(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  hub.tools.add(pi, { name: "sprite_policy" });
  hub.commands.add(pi, {
    name: "sprite-policy",
    summary: "Show or change the Sprite's policy",
    usage: "[show | allow <domain> | deny <domain> | defaults | apply | unrestricted]",
    subcommands: ["show", "allow", "deny", "defaults", "apply", "unrestricted"],
    run({ env, words, misused, shared }) {
      const [action = "show", ...rest] = words(0, 2);
      if (action.startsWith("-")) misused();
      const work = env("policy", ".", action, "--", ...rest);
      return action === "show" ? work : shared(work);
    },
  });
}
