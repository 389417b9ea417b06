// The suites and groups that rustls has, chosen by OpenSSL's names.
import { nodeError } from "../../internal/errors.ts";
import { sslError } from "./errors.ts";

const TLS13: [number, string][] = [
  [0x1302, "TLS_AES_256_GCM_SHA384"],
  [0x1303, "TLS_CHACHA20_POLY1305_SHA256"],
  [0x1301, "TLS_AES_128_GCM_SHA256"],
];

const TLS12: [number, string][] = [
  [0xc02f, "ECDHE-RSA-AES128-GCM-SHA256"],
  [0xc02b, "ECDHE-ECDSA-AES128-GCM-SHA256"],
  [0xc030, "ECDHE-RSA-AES256-GCM-SHA384"],
  [0xc02c, "ECDHE-ECDSA-AES256-GCM-SHA384"],
  [0xcca8, "ECDHE-RSA-CHACHA20-POLY1305"],
  [0xcca9, "ECDHE-ECDSA-CHACHA20-POLY1305"],
];

const NAMES = new Map([...TLS13, ...TLS12]);

export const DEFAULT_CIPHERS = [...NAMES.values()].join(":");
export const getCiphers = (): string[] => [...NAMES.values()].map((name) => name.toLowerCase()).sort();

/** OpenSSL's words for sets of suites, each with what the names in the set have in common. */
const SETS: Record<string, RegExp | undefined> = {
  ...Object.fromEntries(
    ["ALL", "DEFAULT", "HIGH", "TLSv1.2", "ECDH", "ECDHE", "EECDH", "kECDHE"].map((all) => [all, /./]),
  ),
  aRSA: /-RSA-/,
  aECDSA: /ECDSA/,
  ECDSA: /ECDSA/,
  AES: /AES/,
  AES128: /AES128/,
  AES256: /AES256/,
  AESGCM: /GCM/,
  CHACHA20: /CHACHA20/,
};

function chooseForTls12(rules: string[]): number[] {
  const [chosen, banned] = [new Set<number>(), new Set<number>()];
  for (const rule of rules) {
    const words = rule
      .replace(/^[!+-]/, "")
      .replace(/@.*/, "")
      .split("+");
    for (const [number, name] of TLS12) {
      if (!words.every((word) => word === name || (Object.hasOwn(SETS, word) && SETS[word]?.test(name)))) continue;
      if (rule.startsWith("!")) banned.add(number);
      else if (rule.startsWith("-")) chosen.delete(number);
      else if (!rule.startsWith("+")) chosen.add(number);
    }
  }
  return [...chosen.difference(banned)];
}

export function chooseSuites(list: string): { tls13: number[]; tls12: number[] } {
  const rules = list.split(/[:, ]+/);
  const named = rules.flatMap((rule) => TLS13.filter(([, name]) => name === rule).map(([number]) => number));
  const tls12 = chooseForTls12(rules);
  if (named.length + tls12.length === 0) throw sslError("no cipher match", `the ciphers are ${DEFAULT_CIPHERS}`);
  return { tls13: named.length > 0 ? named : TLS13.map(([number]) => number), tls12 };
}

export function describeSuite(number: number): { name: string; standardName: string; version: string } {
  const name = NAMES.get(number) ?? "";
  if (name.startsWith("TLS_")) return { name, standardName: name, version: "TLSv1.3" };
  const words = name
    .replace(/-(AES|CHACHA)/, "-WITH-$1")
    .replace("AES", "AES-")
    .replace("1305", "1305-SHA256");
  return { name, standardName: `TLS_${words.replaceAll("-", "_")}`, version: "TLSv1.2" };
}

export const GROUPS = [
  { number: 29, name: "X25519", alias: "x25519", size: 253 },
  { number: 23, name: "prime256v1", alias: "P-256", size: 256 },
  { number: 24, name: "secp384r1", alias: "P-384", size: 384 },
];

export function chooseGroups(list: string): number[] {
  const wanted = list.split(":");
  const chosen = GROUPS.filter(({ name, alias }) => list === "auto" || wanted.includes(name) || wanted.includes(alias));
  if (chosen.length > 0) return chosen.map(({ number }) => number);
  const known = GROUPS.map(({ name }) => name).join(", ");
  throw nodeError(Error, "ERR_CRYPTO_OPERATION_FAILED", `Failed to set ECDH curve; the curves are ${known}`);
}
