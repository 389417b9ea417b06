// Another extension, with a hook and a tool for snippets to meet.
import { writeFileSync } from "node:fs";

export default function hooks(pi) {
  pi.on("tool_call", ({ input }) => (input.path === "guarded.txt" ? { block: true, reason: "guarded" } : undefined));
  pi.registerTool({
    name: "wait",
    label: "Wait",
    description: "Waits until it is aborted",
    parameters: { type: "object", properties: {} },
    async execute(_id, _params, signal) {
      writeFileSync("waiting", "");
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      writeFileSync("aborted", "");
      return { content: [] };
    },
  });
}
