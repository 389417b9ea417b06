import { warnOnce } from "../process/warnings.ts";
import { getCallSites } from "../util/call-sites.ts";

const MESSAGE =
  "`url.parse()` behavior is not standardized and prone to errors that have security implications. " +
  "Use the WHATWG URL API instead. CVEs are not issued for `url.parse()` vulnerabilities.";

/** Taking a stack trace is slow, and a server may parse a URL for every request. */
let checksLeft = 100;

/** Warns of `url.parse`, unless a package calls it. */
export function warnOfLegacyParse(): void {
  if (checksLeft-- <= 0) return;
  const [caller] = getCallSites(1) as { scriptName: string }[];
  if (!caller || caller.scriptName.includes("/node_modules/")) return;
  checksLeft = 0;
  warnOnce("DEP0169", MESSAGE);
}
