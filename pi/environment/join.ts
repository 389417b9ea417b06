// Pi gives each manifest entry its own copy of every module, so the entries find each other on its event bus.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Hub } from "./hub.ts";

const CHANNEL = "pi-run-code:hub";

/** The session's hub. Whichever entry loads first makes it, and the others need not load its code. */
export async function joinHub(pi: ExtensionAPI): Promise<Hub> {
  const request: { hub?: Hub } = {};
  pi.events.emit(CHANNEL, request);
  if (request.hub) return request.hub;

  (await import("./resources.ts")).giveSkillsToModel(pi);
  (await import("./output.ts")).renderOutputs(pi);
  const hub = new (await import("./hub.ts")).Hub(pi);
  (await import("./menu.ts")).hideUntilWanted(pi, hub);
  const leave = pi.events.on(CHANNEL, (later) => {
    (later as typeof request).hub = hub;
  });
  pi.on("session_shutdown", leave);
  return hub;
}
