// `tools.NAME()`: the session's other tools. They run outside the jail, so the binary offers only those granted.
import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";

/** Gives the tool's data if it has any, and else its text. A failure without data throws. */
export async function callTool(ctx: ExtensionToolContext, name: string, args: unknown, signal: AbortSignal) {
  const { result, isError } = await ctx.executeTool(name, args ?? {}, { signal });
  if (result.structuredContent !== undefined) return result.structuredContent;
  const text = result.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  if (isError) throw new Error(`tools.${name} failed: ${text}`);
  return text;
}

/** Words the remedy, if a run failed for want of a tool. The binary withholds a callable one only if ungranted. */
export function explainMissingTool(message: string, callable: string[]): string | undefined {
  const name = /\btools\.(\S+) is not a function/.exec(message)?.[1];
  if (name === undefined) return undefined;
  return callable.includes(name)
    ? `Pi's tools run outside the jail, so \`tools\` holds only those that allow.tools names. The user can add "${name}" there, in pi-run-code.json.`
    : `this session has no active tool named ${name} that a snippet can call.`;
}
