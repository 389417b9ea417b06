// What util needs from the running process, fetched late because the process itself needs util.

export function currentProcess(): NodeJS.Process {
  return (require("../process/index.ts") as { default: NodeJS.Process }).default;
}

export function shouldColorize(stream: Partial<NodeJS.WriteStream> | undefined): boolean {
  const forced = currentProcess().env.FORCE_COLOR;
  if (forced !== undefined) return ["", "1", "2", "3", "true"].includes(forced);
  return stream?.isTTY === true && (stream.getColorDepth?.() ?? 4) > 2;
}
