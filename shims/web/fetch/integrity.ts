import type * as Crypto from "node:crypto";
import { loadBuiltin } from "../../internal/builtins.ts";
import type { Bytes } from "./source.ts";

const STRONGEST_FIRST = ["sha512", "sha384", "sha256"];

const asBase64url = (digest: string) => digest.replaceAll("+", "-").replaceAll("/", "_");

/** Subresource Integrity: of the strongest algorithm that is listed, any one digest must match. */
export function checkIntegrity(bytes: Bytes, integrity: string): void {
  const listed = [...integrity.matchAll(/(?:^|\s)(sha\d+)-([\w+/-]*)/gi)];
  for (const algorithm of STRONGEST_FIRST) {
    const digests = listed.filter(([, name]) => name.toLowerCase() === algorithm).map((match) => asBase64url(match[2]));
    if (digests.length === 0) continue;
    const actual = (loadBuiltin("crypto") as typeof Crypto).createHash(algorithm).update(bytes).digest("base64url");
    if (digests.includes(actual)) return;
    throw new Error("integrity mismatch");
  }
}
