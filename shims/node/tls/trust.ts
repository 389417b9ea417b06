// Whom TLS trusts, and the verdict on a peer's chain under OpenSSL's codes.
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateArray, validateString } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { attempt } from "../crypto/keys/der.ts";
import { readPem, writePem } from "../crypto/keys/pem.ts";
import { verify } from "../crypto/sign.ts";
import { listNow } from "../net/supervisor.ts";
import { Certificate } from "./certificate.ts";
import { engine } from "./engine.ts";
import { codedError } from "./errors.ts";

export function bytesOfOption(value: unknown, name: string): Uint8Array {
  if (typeof value === "string") return Buffer.from(value);
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  throw invalidArgType(name, ["string", "Buffer", "TypedArray", "DataView"], value);
}

export function certificatesIn(pem: unknown, name: string): Uint8Array[] {
  const blocks = readPem(bytesOfOption(pem, name));
  return blocks.filter(({ label }) => /^(TRUSTED |X509 )?CERTIFICATE$/.test(label)).map(({ bytes }) => bytes);
}

export const readable = (list: Uint8Array[]): Certificate[] =>
  list.flatMap((bytes) => attempt(() => new Certificate(bytes)) ?? []);

let ofHost: Uint8Array[] | undefined;
let ofSnippet: Uint8Array[] | undefined;

/** The system's, with `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS`. */
function hostRoots(): Uint8Array[] {
  ofHost ??= [...new Set(listNow("listRootCertificates"))].map((text) => Buffer.from(text, "base64"));
  return ofHost;
}

export const defaultRoots = (): Uint8Array[] => ofSnippet ?? hostRoots();

export function getCACertificates(type = "default"): readonly string[] {
  validateString(type, "type");
  if (!["default", "system", "bundled", "extra"].includes(type)) throw invalidArgValue("type", type);
  const roots = type === "extra" ? [] : type === "default" ? defaultRoots() : hostRoots();
  return Object.freeze(roots.map((bytes) => writePem({ label: "CERTIFICATE", bytes }).trimEnd()));
}

export function setDefaultCACertificates(certs: unknown): void {
  validateArray(certs, "certs");
  const roots = readable(certs.flatMap((pem, place) => certificatesIn(pem, `certs[${place}]`)));
  if (certs.length > 0 && roots.length === 0) {
    throw nodeError(Error, "ERR_CRYPTO_OPERATION_FAILED", "No valid certificates found in the provided array");
  }
  ofSnippet = [...new Map(roots.map(({ raw }) => [raw.toString("latin1"), raw])).values()];
}

const DIGESTS: Record<string, string | null | undefined> = {
  "1.2.840.113549.1.1.11": "sha256",
  "1.2.840.113549.1.1.12": "sha384",
  "1.2.840.113549.1.1.13": "sha512",
  "1.2.840.10045.4.3.2": "sha256",
  "1.2.840.10045.4.3.3": "sha384",
  "1.2.840.10045.4.3.4": "sha512",
  "1.3.101.112": null,
};
const USAGES = { server: "1.3.6.1.5.5.7.3.1", client: "1.3.6.1.5.5.7.3.2" };
export type Role = keyof typeof USAGES;

const MESSAGES = {
  CERT_HAS_EXPIRED: "certificate has expired",
  CERT_NOT_YET_VALID: "certificate is not yet valid",
  CERT_SIGNATURE_FAILURE: "certificate signature failure",
  INVALID_PURPOSE: "unsuitable certificate purpose",
  INVALID_CA: "invalid CA certificate",
  PATH_LENGTH_EXCEEDED: "path length constraint exceeded",
  DEPTH_ZERO_SELF_SIGNED_CERT: "self-signed certificate",
  SELF_SIGNED_CERT_IN_CHAIN: "self-signed certificate in certificate chain",
  UNABLE_TO_GET_ISSUER_CERT: "unable to get issuer certificate",
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: "unable to get local issuer certificate",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: "unable to verify the first certificate",
};
type Code = keyof typeof MESSAGES;

const CODES: [kind: RegExp, code: Code][] = [
  [/^CertExpired/, "CERT_HAS_EXPIRED"],
  [/^CertNotValidYet/, "CERT_NOT_YET_VALID"],
  [/^InvalidSignatureForPublicKey/, "CERT_SIGNATURE_FAILURE"],
  [/^RequiredEkuNotFound/, "INVALID_PURPOSE"],
  [/^EndEntityUsedAsCa/, "INVALID_CA"],
  [/^PathLenConstraintViolated/, "PATH_LENGTH_EXCEEDED"],
];
/** What `openssl req -x509` and `openssl x509 -req` make by default, and webpki takes for no peer's. */
const HOMEMADE = /^(CaUsedAsEndEntity|UnsupportedCertVersion)/;

const problem = (code: Code) => codedError(code, MESSAGES[code]);

export function isSignedBy(certificate: Certificate, key: unknown): boolean {
  const digest = DIGESTS[certificate.signatureAlgorithm];
  try {
    return digest !== undefined && verify(digest, certificate.signed, key, certificate.signature) === true;
  } catch {
    // The key is of another kind than the signature.
    return false;
  }
}

function vouchesFor(leaf: Certificate, root: Certificate): boolean {
  if (!leaf.namesAsIssuer(root) || root.constrainsNames) return false;
  return root.raw.equals(leaf.raw) || isSignedBy(leaf, { key: root.publicKey, format: "der", type: "spki" });
}

function withoutRoot(chain: Certificate[]): Error {
  const last = chain[chain.length - 1];
  const isSelfIssued = last.namesAsIssuer(last);
  if (chain.length === 1)
    return problem(isSelfIssued ? "DEPTH_ZERO_SELF_SIGNED_CERT" : "UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  return problem(isSelfIssued ? "SELF_SIGNED_CERT_IN_CHAIN" : "UNABLE_TO_GET_ISSUER_CERT_LOCALLY");
}

function findRoot(chain: Certificate[], roots: Uint8Array[], role: Role): Certificate | Error {
  const presented = chain.map(({ raw }) => raw);
  const outcome = engine.op_tls_judge(presented, roots, role === "client");
  if ("Ok" in outcome) return readable([roots[outcome.Ok]])[0] ?? problem("INVALID_CA");
  const { kind, message } = outcome.Err;
  if (HOMEMADE.test(kind)) return readable(roots).find((root) => vouchesFor(chain[0], root)) ?? withoutRoot(chain);
  if (/^(UnknownIssuer|Maximum)/.test(kind)) return withoutRoot(chain);
  const code = CODES.find(([pattern]) => pattern.test(kind))?.[1];
  return code ? problem(code) : codedError("CERT_REJECTED", `certificate rejected: ${message}`);
}

/** What webpki leaves to us: all about the root, and all about a homemade leaf. */
function objectionTo(leaf: Certificate, root: Certificate, role: Role): Code | undefined {
  if (!root.isAuthority && !root.isVersion1 && !root.raw.equals(leaf.raw)) return "INVALID_CA";
  if (leaf.extendedKeyUsage?.includes(USAGES[role]) === false) return "INVALID_PURPOSE";
  if ([leaf, root].some(({ validFrom }) => Date.now() < validFrom.getTime())) return "CERT_NOT_YET_VALID";
  if ([leaf, root].some(({ validTo }) => Date.now() > validTo.getTime())) return "CERT_HAS_EXPIRED";
  return undefined;
}

/** The chain that it gives ends with its root, if one was found. */
export function judge(
  presented: Uint8Array[],
  roots: Uint8Array[],
  role: Role,
): { chain: Certificate[]; error?: Error } {
  const chain = readable(presented);
  if (presented.length === 0) return { chain, error: problem("UNABLE_TO_GET_ISSUER_CERT") };
  if (!chain[0]?.raw.equals(presented[0]))
    return { chain: [], error: codedError("CERT_REJECTED", "malformed certificate") };
  const root = findRoot(chain, roots, role);
  if (root instanceof Error) return { chain, error: root };
  const code = objectionTo(chain[0], root, role);
  if (!chain.some(({ raw }) => raw.equals(root.raw))) chain.push(root);
  return { chain, error: code && problem(code) };
}
