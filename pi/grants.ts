// `/run-code grants`.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Remembered } from "./protocol.ts";
import type { Server } from "./server.ts";
import { choose, oneLine, tell } from "./text.ts";

const KEEP = "Keep them all";

function describe({ standing, list, entry }: Remembered): string {
  return `${standing.padEnd(8)} ${list.padEnd(6)}${oneLine(entry)}`;
}

export async function grantsCommand(ctx: ExtensionContext, server: Server): Promise<void> {
  const grants = await server.grants();
  if (grants.length === 0) return tell(ctx, "Nothing has been granted or refused in this project.");
  const options = grants.map(describe);
  if (!ctx.hasUI) return tell(ctx, options.join("\n"));
  const title = "Choose a grant to revoke it, or a refusal to let it be asked again";
  const grant = grants[options.indexOf((await choose(ctx, title, [KEEP, ...options])) ?? KEEP)];
  if (!grant) return;
  await server.revoke(grant);
  tell(
    ctx,
    `${grant.standing === "refused" ? "May be asked again" : "Revoked"}: ${grant.list} ${oneLine(grant.entry)}`,
  );
}
