// Keeps the environments' commands, skills and templates out of Pi's menu until one is configured or asked for.
import type { ExtensionAPI, ExtensionContext, InputEventResult } from "@earendil-works/pi-coding-agent";
import { NAME } from "../binary.ts";
import type { Hub } from "./hub.ts";
import { findMentions } from "./mentions.ts";
import { expand, PROMPTS, SKILLS } from "./resources.ts";
import { namesEnvironment } from "./selection.ts";

/** Modules do not survive `/reload`, which must not empty the menu again. */
const WAS_SHOWN = Symbol.for(`${NAME}.menu`);
const kept = globalThis as { [WAS_SHOWN]?: boolean };

export function hideUntilWanted(pi: ExtensionAPI, hub: Hub): void {
  function show(ctx: ExtensionContext): void {
    if (hub.commands.areShown || hub.session.isOver) return;
    kept[WAS_SHOWN] = true;
    hub.commands.show();
    // Pi reads the commands again when a provider is added.
    ctx.ui.addAutocompleteProvider((current) => current);
  }

  async function takeUnlisted(text: string, ctx: ExtensionContext): Promise<InputEventResult | undefined> {
    const [, name, line] = /^\/(\S+)\s*(.*)$/s.exec(text.trimEnd()) ?? [];
    if (!name || pi.getCommands().some((command) => command.name === name)) return undefined;
    if (hub.commands.has(name)) {
      show(ctx);
      await hub.commands.run(name, line, ctx);
      return { action: "handled" };
    }
    const prompt = expand(name, line);
    if (prompt === undefined) return undefined;
    show(ctx);
    return { action: "transform", text: prompt };
  }

  pi.on("session_start", (_event, ctx) => {
    // Enter takes the menu's first entry, which must not be another command that merely resembles the one typed.
    ctx.ui.addAutocompleteProvider((current) => ({
      triggerCharacters: current.triggerCharacters,
      applyCompletion: current.applyCompletion.bind(current),
      shouldTriggerFileCompletion: current.shouldTriggerFileCompletion?.bind(current),
      async getSuggestions(lines, ...rest) {
        const [, name] = /^\/(\S+)$/.exec(lines.join("\n")) ?? [];
        return name && !hub.commands.areShown && hub.commands.has(name) ? null : current.getSuggestions(lines, ...rest);
      },
    }));
  });

  pi.on("resources_discover", async ({ cwd }, ctx) => {
    const isWanted = kept[WAS_SHOWN] || namesEnvironment(hub.selection.target) || (await findMentions(cwd)).mayUse;
    if (!isWanted) return undefined;
    show(ctx);
    return { skillPaths: [SKILLS], promptPaths: [PROMPTS] };
  });

  hub.watchers.push((ctx) => {
    if (hub.isRemote) show(ctx);
  });

  // What another extension sends is text, as it is to Pi's own commands.
  pi.on("input", ({ text, source }, ctx) => (source === "extension" ? undefined : takeUnlisted(text, ctx)));
}
