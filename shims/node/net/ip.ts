import type { AddressInfo } from "node:net";
import type { Endpoint } from "./supervisor.ts";

const OCTET = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const IPV4 = new RegExp(`^(?:${OCTET}\\.){3}${OCTET}$`);
const ZONE = /%[\w.:-]+$/;
/** Where the IPv4 addresses lie among those of IPv6. */
export const MAPPED = 0xffffn << 32n;

export const withoutZone = (address: string): string => address.replace(ZONE, "");

const ipv4Bits = (address: string) => address.split(".").reduce((bits, octet) => (bits << 8n) | BigInt(octet), 0n);

/** The eight groups of an IPv6 address, if the text is one. */
function groupsOf(text: string): string[] | undefined {
  const hexadecimal = withoutZone(text).replace(/(?<=:)[\d.]+$/, (tail) =>
    IPV4.test(tail) ? `${(ipv4Bits(tail) >> 16n).toString(16)}:${(ipv4Bits(tail) & 0xffffn).toString(16)}` : tail,
  );
  const [before, after, ...more] = hexadecimal.split("::").map((half) => (half === "" ? [] : half.split(":")));
  const omitted = after ? 8 - before.length - after.length : 0;
  if (more.length > 0 || (after && omitted < 1)) return undefined;
  const groups = [...before, ...Array<string>(omitted).fill("0"), ...(after ?? [])];
  return groups.length === 8 && groups.every((group) => /^[\da-f]{1,4}$/i.test(group)) ? groups : undefined;
}

export function isIPv4(input: string): boolean {
  return IPV4.test(input);
}

export function isIPv6(input: string): boolean {
  return groupsOf(`${input}`) !== undefined;
}

export function isIP(input: string): 0 | 4 | 6 {
  if (isIPv4(input)) return 4;
  return isIPv6(input) ? 6 : 0;
}

/** A valid address as 128 bits. */
export function toBits(address: string): bigint {
  const groups = groupsOf(address);
  return groups ? groups.reduce((bits, group) => (bits << 16n) | BigInt(`0x${group}`), 0n) : MAPPED | ipv4Bits(address);
}

/** The usual spelling of an IPv6 address. */
export function formatIPv6(bits: bigint): string {
  if (bits >> 32n === 0xffffn) return `::ffff:${[24n, 16n, 8n, 0n].map((shift) => (bits >> shift) & 255n).join(".")}`;
  const full = Array.from({ length: 8 }, (_, i) => ((bits >> BigInt(112 - 16 * i)) & 0xffffn).toString(16)).join(":");
  const [longest] = [...full.matchAll(/(?:^|:)0(?::0)+(?::|$)/g)].sort(
    (a, b) => b[0].split("0").length - a[0].split("0").length,
  );
  return longest ? `${full.slice(0, longest.index)}::${full.slice(longest.index + longest[0].length)}` : full;
}

export function canonicalIp(address: string): string {
  return isIPv6(address) ? formatIPv6(toBits(address)) : address;
}

export function addressInfo({ address, port }: Endpoint): AddressInfo {
  return { address, family: address.includes(":") ? "IPv6" : "IPv4", port };
}
