import { env } from "../process/env.ts";
import { emitWarning } from "../process/warnings.ts";

let hasWarned = false;

/** The default for `rejectUnauthorized`, and the rule for `fetch`. */
export function checksCertificates(): boolean {
  if (env.NODE_TLS_REJECT_UNAUTHORIZED !== "0") return true;
  if (!hasWarned) emitWarning("NODE_TLS_REJECT_UNAUTHORIZED is 0, so TLS and HTTPS accept any certificate.");
  hasWarned = true;
  return false;
}
