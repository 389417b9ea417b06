// Whether a certificate is for the host that was asked for (RFC 6125).
import { nodeError } from "../../internal/errors.ts";
import { canonicalIp, isIP } from "../net/ip.ts";

interface Claims {
  subject?: Record<string, string | string[] | undefined>;
  subjectaltname?: string;
}

const labelsOf = (name: string) =>
  name
    .replace(/\.$/, "")
    .replace(/[A-Z]/g, (letter) => letter.toLowerCase())
    .split(".");

function coversHost(pattern: string, host: string): boolean {
  const [[first, ...parent], [label, ...hostParent]] = [labelsOf(pattern), labelsOf(host)];
  if (/[^!-~]/.test(pattern) || [first, ...parent].includes("")) return false;
  if (parent.length !== hostParent.length || parent.some((part, place) => part !== hostParent[place])) return false;
  const [start, end, ...more] = first.split("*");
  if (end === undefined || first.includes("xn--")) return first === label;
  const fits = label.length >= start.length + end.length && label.startsWith(start) && label.endsWith(end);
  return fits && more.length === 0 && parent.length > 1;
}

function altNamesOfKind(list: string, kind: string): string[] {
  const entries = list.match(/(?:[^,"]|"(?:[^"\\]|\\.)*")+/g) ?? [];
  const values = entries.map((entry) => entry.trimStart()).filter((entry) => entry.startsWith(`${kind}:`));
  return values.map((entry) => entry.slice(kind.length + 1)).map((text) => (text[0] === '"' ? JSON.parse(text) : text));
}

function objectionTo(host: string, { subject, subjectaltname = "" }: Claims): string | undefined {
  if (isIP(host)) {
    const addresses = altNamesOfKind(subjectaltname, "IP Address").filter(isIP).map(canonicalIp);
    if (addresses.includes(canonicalIp(host))) return undefined;
    return `IP: ${host} is not in the cert's list: ${addresses.join(", ")}`;
  }
  const names = altNamesOfKind(subjectaltname, "DNS");
  if (names.length === 0 && !subject?.CN) return "Cert does not contain a DNS name";
  const patterns = names.length > 0 ? names : [subject?.CN ?? []].flat();
  if (patterns.some((pattern) => coversHost(pattern, host))) return undefined;
  const claim = names.length > 0 ? `in the cert's altnames: ${subjectaltname}` : `cert's CN: ${subject?.CN}`;
  return `Host: ${host}. is not ${claim}`;
}

export function checkServerIdentity(hostname: string, cert: Claims): Error | undefined {
  const host = `${hostname}`.replace(/\.$/, "");
  const reason = objectionTo(host, cert);
  if (reason === undefined) return undefined;
  const message = `Hostname/IP does not match certificate's altnames: ${reason}`;
  return Object.assign(nodeError(Error, "ERR_TLS_CERT_ALTNAME_INVALID", message), { reason, host, cert });
}
