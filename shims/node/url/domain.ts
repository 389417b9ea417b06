import { nodeError } from "../../internal/errors.ts";
import { URL } from "../../web/standard.ts";

export function domainToASCII(...args: [domain: string]): string {
  if (args.length < 1) throw nodeError(TypeError, "ERR_MISSING_ARGS", 'The "domain" argument must be specified');
  const domain = `${args[0]}`;
  const hasPort = /:[^\]]*$/.test(domain.replace(/[/?#\\].*/s, ""));
  return hasPort || /^[/\\]|^[^/?#\\]*@/.test(domain) ? "" : (URL.parse(`ws://${domain}/`)?.hostname ?? "");
}

export function domainToUnicode(...args: [domain: string]): string {
  return require("../punycode.ts").default.toUnicode(domainToASCII(...args));
}
