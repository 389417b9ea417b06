// The symmetric ciphers, under the names and numbers that OpenSSL gives them.

import type { CipherInfoOptions } from "node:crypto";
import { invalidArgType, nodeError, notSupported } from "../../internal/errors.ts";
import { validateObject, validateUint32 } from "../../internal/validate.ts";
import { USE_A_COMMAND } from "./errors.ts";

export interface CipherInfo {
  mode: "ecb" | "cbc" | "cfb" | "ofb" | "ctr" | "gcm" | "ccm" | "wrap" | "stream";
  name: string;
  nid: number;
  keyLength: number;
  blockSize: number | undefined;
  ivLength: number | undefined;
}

/** The numbers are those for keys of 128, 192 and 256 bits. */
const AES_MODES: [suffix: string, mode: CipherInfo["mode"], blockSize: number, ivLength: number, nids: number[]][] = [
  ["ecb", "ecb", 16, 0, [418, 422, 426]],
  ["cbc", "cbc", 16, 16, [419, 423, 427]],
  ["ofb", "ofb", 1, 16, [420, 424, 428]],
  ["cfb", "cfb", 1, 16, [421, 425, 429]],
  ["cfb8", "cfb", 1, 16, [653, 654, 655]],
  ["ctr", "ctr", 1, 16, [904, 905, 906]],
  ["gcm", "gcm", 1, 12, [895, 898, 901]],
  ["ccm", "ccm", 1, 12, [896, 899, 902]],
  ["wrap", "wrap", 8, 8, [788, 789, 790]],
  ["wrap-pad", "wrap", 8, 4, [897, 900, 903]],
];

const CHACHA = "chacha20-poly1305";
const BY_NAME = new Map<string, CipherInfo>([
  [CHACHA, { mode: "stream", name: CHACHA, nid: 1018, keyLength: 32, blockSize: undefined, ivLength: 12 }],
  ["chacha20", { mode: "stream", name: "chacha20", nid: 1019, keyLength: 32, blockSize: undefined, ivLength: 16 }],
]);
for (const [index, bits] of [128, 192, 256].entries()) {
  for (const [suffix, mode, blockSize, ivLength, nids] of AES_MODES) {
    const usual = `aes-${bits}-${suffix}`;
    const name = ["gcm", "ccm", "wrap"].includes(mode) ? `id-aes${bits}-${suffix}` : usual;
    const info = { mode, name, nid: nids[index], keyLength: bits / 8, blockSize, ivLength: ivLength || undefined };
    BY_NAME.set(usual, info).set(name, info);
    if (mode === "cbc") BY_NAME.set(`aes${bits}`, info);
    if (mode === "wrap") BY_NAME.set(`aes${bits}-${suffix}`, info);
  }
}

/** Ciphers that Node has and we lack. */
const ABSENT = /^(id-)?(aes.*(ocb|siv|xts|cts|cfb1|inv|hmac.*)$|aria|camellia|des|sm4)/i;
const IV_RANGES: Record<string, [number, number] | undefined> = { gcm: [1, 128], ccm: [7, 13] };

export function cipherNamed(name: string): CipherInfo {
  const info = BY_NAME.get(name.toLowerCase());
  if (info) return info;
  if (ABSENT.test(name))
    throw notSupported(`The cipher ${name}`, `use one of crypto.getCiphers(), or ${USE_A_COMMAND}`);
  throw nodeError(Error, "ERR_CRYPTO_UNKNOWN_CIPHER", "Unknown cipher");
}

export function takesIv({ mode, ivLength = 0 }: CipherInfo, length: number): boolean {
  const [shortest, longest] = IV_RANGES[mode] ?? [ivLength, ivLength];
  return length >= shortest && length <= longest;
}

export const isAuthenticated = ({ mode, name }: CipherInfo) => mode === "gcm" || mode === "ccm" || name === CHACHA;

export const getCiphers = () => [...BY_NAME.keys()].sort();

export function getCipherInfo(nameOrNid: unknown, options: CipherInfoOptions = {}): CipherInfo | undefined {
  if (typeof nameOrNid !== "string" && typeof nameOrNid !== "number") {
    throw invalidArgType("nameOrNid", ["string", "number"], nameOrNid);
  }
  validateObject(options, "options");
  const { keyLength, ivLength } = options;
  if (keyLength !== undefined) validateUint32(keyLength, "options.keyLength");
  if (ivLength !== undefined) validateUint32(ivLength, "options.ivLength");
  const info =
    typeof nameOrNid === "string"
      ? BY_NAME.get(nameOrNid.toLowerCase())
      : BY_NAME.values().find(({ nid }) => nid === nameOrNid);
  if (!info || (keyLength ?? info.keyLength) !== info.keyLength) return undefined;
  if (ivLength !== undefined && !takesIv(info, ivLength)) return undefined;
  return Object.assign(Object.create(null), info, { ivLength: ivLength || info.ivLength });
}
