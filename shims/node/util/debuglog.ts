// util.debuglog

import { currentProcess, shouldColorize } from "./environment.ts";
import { formatList } from "./format.ts";
import { inspect } from "./inspect.ts";

function isListed(section: string): boolean {
  const patterns = currentProcess().env.NODE_DEBUG?.split(",") ?? [];
  return patterns.some((pattern) =>
    new RegExp(`^${pattern.split("*").map(RegExp.escape).join(".*")}$`, "i").test(section),
  );
}

export function debuglog(section: string, onFirstUse?: (log: (...args: unknown[]) => void) => void) {
  // Decided at first use: packages make their loggers before the run's environment is known.
  let enabled: boolean | undefined;
  let isUsed = false;
  const isEnabled = () => (enabled ??= isListed(section));

  function logger(...args: unknown[]): void {
    if (!isUsed) {
      isUsed = true;
      if (typeof onFirstUse === "function") onFirstUse(logger);
    }
    if (!isEnabled()) return;
    const { stderr, pid } = currentProcess();
    const options = { colors: shouldColorize(stderr) };
    stderr.write(`${section.toUpperCase()} ${inspect(pid, options)}: ${formatList(args, options)}\n`);
  }
  return Object.defineProperty(logger, "enabled", { get: isEnabled, configurable: true, enumerable: true });
}
