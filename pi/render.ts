// How a call and its result look in the terminal.
import {
  highlightCode,
  keyHint,
  type Theme,
  type ToolDefinition,
  truncateToVisualLines,
} from "@earendil-works/pi-coding-agent";
import { type Component, Container, Spacer, Text } from "@earendil-works/pi-tui";
import type { parameters, Receipt } from "./execute.ts";
import { paintDiff, paintFiles } from "./history/paint.ts";
import { counted, printable } from "./text.ts";

type Renderers = Required<Pick<ToolDefinition<typeof parameters, Receipt | undefined>, "renderCall" | "renderResult">>;

const CODE_LINES = 12;
const OUTPUT_LINES = 10;
const FILE_LINES = 5;

/** Counts lines as they are wrapped, so that one long line cannot fill the screen. */
function folded(text: string, limit: number, keep: "start" | "end", theme: Theme): Component {
  let cached: { width: number; lines: readonly string[] } | undefined;
  const fold = (width: number) => {
    const { visualLines, skippedCount } = truncateToVisualLines(text, limit, width, 0, keep);
    if (skippedCount === 0) return visualLines;
    const count = theme.fg("muted", `... ${counted(skippedCount, keep === "start" ? "more line" : "earlier line")},`);
    const hint = new Text(`${count} ${keyHint("app.tools.expand", "to expand")}`, 0, 0).render(width);
    return keep === "start" ? [...visualLines, ...hint] : [...hint, ...visualLines];
  };
  return {
    render(width) {
      if (cached?.width !== width) cached = { width, lines: fold(width) };
      return cached.lines;
    },
    invalidate() {
      cached = undefined;
    },
  };
}

function stacked(parts: Component[]): Component {
  const container = new Container();
  for (const part of parts) container.addChild(part);
  return container;
}

function describeReceipt({ wallMs, effects, changes }: Receipt, expanded: boolean): string {
  const time = wallMs < 1000 ? `${wallMs.toFixed(wallMs < 10 ? 1 : 0)} ms` : `${(wallMs / 1000).toFixed(1)} s`;
  const commands = effects.commands.map(({ command, exitCode }) => command + (exitCode ? ` (exit ${exitCode})` : ""));
  const diffed = changes ? changes.files.length + changes.omitted : 0;
  const kinds: [verb: string, noun: string, entries: string[]][] = [
    ["wrote", "file", diffed > 0 ? [] : effects.written],
    ["removed", "file", diffed > 0 ? [] : effects.removed],
    ["ran", "command", commands],
    ["reached", "host", effects.hosts],
    ["used", "credential", (effects.credentials ?? []).map(({ name, host }) => `${name} at ${host}`)],
    ["was denied", "request", effects.denied],
  ];
  const happened = kinds.filter(([, , entries]) => entries.length > 0);
  const counts = happened.map(([verb, noun, entries]) => `${verb} ${counted(entries.length, noun)}`);
  const summary = [
    time,
    ...(diffed > 0 ? [`changed ${counted(diffed, "file")}`] : []),
    ...counts,
    ...(effects.truncated ? ["and more"] : []),
  ].join(" · ");
  const lines = happened.flatMap(([verb, , entries]) => entries.map((entry) => `  ${verb} ${entry}`));
  return [summary, ...(expanded ? lines.map((line) => line.replaceAll("\n", "\\n")) : [])].join("\n");
}

export const renderers: Renderers = {
  renderCall(args, theme, { expanded }) {
    // The arguments are unchecked, and incomplete while the model writes them.
    const timeout = typeof args?.timeout === "number" ? theme.fg("muted", ` (timeout ${args.timeout} s)`) : "";
    const title = new Text(theme.fg("toolTitle", theme.bold("run_code")) + timeout, 0, 0);
    if (typeof args?.code !== "string") return title;
    const code = highlightCode(printable(args.code).trim(), "typescript").join("\n");
    return stacked([title, expanded ? new Text(code, 0, 0) : folded(code, CODE_LINES, "start", theme)]);
  },

  renderResult({ content, details }, { expanded, isPartial }, theme, { isError }) {
    const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
    const paint = (plain: string, color: "toolOutput" | "muted") =>
      printable(plain)
        .split("\n")
        .map((line) => theme.fg(color, line))
        .join("\n");
    const output = paint(text.trimEnd(), "toolOutput");
    // A failure's cause comes last.
    const keep = isPartial || isError ? "end" : "start";
    const parts = [new Spacer(1), expanded ? new Text(output, 0, 0) : folded(output, OUTPUT_LINES, keep, theme)];
    if (details?.version !== 1) return stacked(parts);
    const { changes = { files: [], omitted: 0 } } = details;
    const files = expanded ? paintDiff(changes, theme) : paintFiles(changes, FILE_LINES, theme);
    const receipt = [paint(describeReceipt(details, expanded), "muted"), ...files];
    return stacked([...parts, new Spacer(1), new Text(receipt.join("\n"), 0, 0)]);
  },
};
