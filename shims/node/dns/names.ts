import { domainToASCII } from "../url/domain.ts";

/** An international name as the DNS spells it. Any other is left for the resolver to judge. */
export function toAscii(name: string): string {
  return /^\p{ASCII}*$/u.test(name) ? name : domainToASCII(name) || name;
}

/** What Node's `dns` exports as constants; each code is the name with an E before it. */
const ERRORS = `NODATA FORMERR SERVFAIL NOTFOUND NOTIMP REFUSED BADQUERY BADNAME BADFAMILY BADRESP CONNREFUSED TIMEOUT
  FILE NOMEM DESTRUCTION BADSTR BADFLAGS NONAME BADHINTS NOTINITIALIZED LOADIPHLPAPI ADDRGETNETWORKPARAMS CANCELLED`;

export const errorCodes = { ...Object.fromEntries(ERRORS.split(/\s+/).map((name) => [name, `E${name}`])), EOF: "EOF" };
