// Whether a certificate is for a host or a mailbox.

import type { X509CheckOptions } from "node:crypto";
import { invalidArgValue, nodeError } from "../../../internal/errors.ts";
import { validateBoolean, validateObject, validateString } from "../../../internal/validate.ts";
import type { Fields } from "./fields.ts";

const FLAGS = ["wildcards", "partialWildcards", "multiLabelWildcards", "singleLabelSubdomains"] as const;

export function validateQuery(name: unknown, argument: string, options: X509CheckOptions): asserts name is string {
  validateString(name, argument);
  validateObject(options, "options");
  const { subject = "default" } = options;
  validateString(subject, "options.subject");
  if (!["default", "always", "never"].includes(subject)) throw invalidArgValue("options.subject", subject);
  for (const flag of FLAGS) if (options[flag] !== undefined) validateBoolean(options[flag], `options.${flag}`);
  if (name.includes("\0")) throw nodeError(TypeError, "ERR_INVALID_ARG_VALUE", "Invalid name");
}

export const valuesOf = (pairs: [string, string][] | undefined, wanted: string) =>
  (pairs ?? []).filter(([type]) => type === wanted).map(([, value]) => value);

/** By default the subject counts only if there is no alternative name of the type. */
function candidates({ altNames, subject }: Fields, type: string, attribute: string, options: X509CheckOptions) {
  const names = valuesOf(altNames, type);
  const usesSubject = options.subject === "always" || (options.subject !== "never" && names.length === 0);
  return usesSubject ? [...names, ...valuesOf(subject.flat(), attribute)] : names;
}

function covers(pattern: string, host: string, options: X509CheckOptions): boolean {
  if (pattern === host) return true;
  if (host.length > 1 && host.startsWith(".")) {
    return pattern.endsWith(host) && !(options.singleLabelSubdomains && pattern.slice(0, -host.length).includes("."));
  }
  // One star, at an end of the first of at least three labels.
  const parts = /^(?!xn--)(?:([\w-]*)\*|\*([\w-]+))((?:\.[\w-]+){2,})$/.exec(pattern);
  if (parts === null || options.wildcards === false) return false;
  const [, before = "", after = "", domain] = parts;
  const end = host.length - after.length - domain.length;
  if (end < before.length || !host.startsWith(before) || !host.endsWith(after + domain)) return false;
  const middle = host.slice(before.length, end);
  if (before || after)
    return options.partialWildcards !== false && !host.startsWith("xn--") && /^[a-z\d-]*$/.test(middle);
  return (options.multiLabelWildcards ? /^[a-z\d.-]+$/ : /^[a-z\d-]+$/).test(middle);
}

const asciiLower = (text: string) => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export function matchHost(fields: Fields, host: string, options: X509CheckOptions): string | undefined {
  return candidates(fields, "DNS", "CN", options).find((name) => covers(asciiLower(name), asciiLower(host), options));
}

export function matchEmail(fields: Fields, address: string, options: X509CheckOptions): string | undefined {
  const canonical = (mailbox: string) => mailbox.replace(/@[^@]*$/, asciiLower);
  const names = candidates(fields, "email", "emailAddress", options);
  return names.some((name) => canonical(name) === canonical(address)) ? address : undefined;
}
