// Whom TLS trusts, and the verdict on a peer's chain under OpenSSL's codes.
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateArray, validateString } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { readPem, writePem } from "../crypto/keys/pem.ts";
import { X509Certificate as Certificate } from "../crypto/x509/certificate.ts";
import { readFields } from "../crypto/x509/fields.ts";
import { listNow } from "../net/supervisor.ts";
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

export function readable(list: Uint8Array[]): Certificate[] {
  return list.flatMap((bytes) => {
    try {
      return new Certificate(bytes);
    } catch {
      return [];
    }
  });
}

export const isSelfIssued = ({ subject, issuer }: Certificate): boolean => subject === issuer;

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

function vouchesFor(leaf: Certificate, root: Certificate): boolean {
  if (root.raw.equals(leaf.raw)) return isSelfIssued(leaf);
  if (!leaf.checkIssued(root) || readFields(root.raw).constrainsNames) return false;
  return /sha(256|384|512)|ed25519/i.test(leaf.signatureAlgorithm ?? "") && leaf.verify(root.publicKey);
}

function withoutRoot(chain: Certificate[]): Error {
  const endsInRoot = isSelfIssued(chain[chain.length - 1]);
  if (chain.length === 1)
    return problem(endsInRoot ? "DEPTH_ZERO_SELF_SIGNED_CERT" : "UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  return problem(endsInRoot ? "SELF_SIGNED_CERT_IN_CHAIN" : "UNABLE_TO_GET_ISSUER_CERT_LOCALLY");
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
  if (!root.ca && !readFields(root.raw).isVersion1 && !root.raw.equals(leaf.raw)) return "INVALID_CA";
  if (leaf.keyUsage?.includes(USAGES[role]) === false) return "INVALID_PURPOSE";
  if (![leaf, root].every(({ validFromDate }) => validFromDate <= new Date())) return "CERT_NOT_YET_VALID";
  if (![leaf, root].every(({ validToDate }) => new Date() <= validToDate)) return "CERT_HAS_EXPIRED";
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
