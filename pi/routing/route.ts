// Makes Pi's own tools and `!` follow the selected environment.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Hub } from "../environment/hub.ts";
import type { Router } from "./router.ts";
import { userOperations } from "./shell.ts";

export function route(pi: ExtensionAPI, hub: Hub): Router {
  hub.router.followsEnvironment = true;

  pi.on("user_bash", async (_event, ctx) => {
    await (ctx.isIdle() ? hub.locate(ctx) : hub.located(ctx));
    return hub.isRemote ? { operations: userOperations(hub, ctx) } : undefined;
  });

  return hub.router;
}
