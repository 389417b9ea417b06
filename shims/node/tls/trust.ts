// Whom TLS trusts, and the worker's verdict on a peer's chain.
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateArray, validateString } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { readPem, writePem } from "../crypto/keys/pem.ts";
import { X509Certificate as Certificate } from "../crypto/x509/certificate.ts";
import { listNow } from "../net/supervisor.ts";
import type { Credentials } from "./context.ts";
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

/** The chain that it gives ends with its root, if one was found. */
export function judge(presented: Uint8Array[], credentials: Credentials, isClient: boolean) {
  const roots = presented.length > 0 ? credentials.roots : [];
  const [chain, rejection] = engine.op_tls_judge(presented, roots, isClient, credentials.allowsPartialChain);
  return { chain: readable(chain), error: rejection ? codedError(rejection.code, rejection.message) : undefined };
}
