// SecureContext: a key, its certificates, whom to trust, and what may be negotiated.
import type { SecureContextOptions } from "node:tls";
import { invalidArgType, nodeError, notSupported, outOfRange } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { Buffer } from "../buffer/index.ts";
import { writePem } from "../crypto/keys/pem.ts";
import { readPrivateKey } from "../crypto/keys/read.ts";
import { writeStructure } from "../crypto/keys/structures.ts";
import { chooseGroups, chooseSuites, DEFAULT_CIPHERS } from "./ciphers.ts";
import { engine, type Settings } from "./engine.ts";
import { codedError, USE_A_COMMAND } from "./errors.ts";
import { bytesOfOption, certificatesIn, defaultRoots, isSelfIssued, readable } from "./trust.ts";

/** Becomes the module's own object, on which programs change these. */
export const defaults = {
  DEFAULT_CIPHERS,
  DEFAULT_ECDH_CURVE: "auto",
  DEFAULT_MIN_VERSION: "TLSv1.2",
  DEFAULT_MAX_VERSION: "TLSv1.3",
};

const VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const SSL_OP_NO = { "TLSv1.2": 0x8000000, "TLSv1.3": 0x20000000 };
const ABSENT_OPTIONS = ["crl", "pskCallback", "clientCertEngine", "privateKeyEngine"];

function versionRange({ minVersion, maxVersion, secureProtocol }: SecureContextOptions): string[] {
  if (!secureProtocol) return [minVersion ?? defaults.DEFAULT_MIN_VERSION, maxVersion ?? defaults.DEFAULT_MAX_VERSION];
  if (minVersion ?? maxVersion) {
    const message = `TLS protocol version "${minVersion ?? maxVersion}" conflicts with secureProtocol "${secureProtocol}"`;
    throw nodeError(TypeError, "ERR_TLS_PROTOCOL_VERSION_CONFLICT", message);
  }
  const method = /^(TLS|SSLv23|TLSv1(?:_[12])?)_(?:client_|server_)?method$/.exec(secureProtocol)?.[1];
  if (!method) throw nodeError(TypeError, "ERR_TLS_INVALID_PROTOCOL_METHOD", `Unknown method: ${secureProtocol}`);
  if (method === "TLS") return ["TLSv1", "TLSv1.3"];
  return method === "SSLv23" ? ["TLSv1", "TLSv1.2"] : Array(2).fill(method.replace("_", "."));
}

function allowedVersions(options: SecureContextOptions): (version: keyof typeof SSL_OP_NO) => boolean {
  const [min, max] = versionRange(options).map((version, end) => {
    if (VERSIONS.includes(version)) return version;
    const message = `${JSON.stringify(version)} is not a valid ${end ? "maximum" : "minimum"} TLS protocol version`;
    throw nodeError(TypeError, "ERR_TLS_INVALID_PROTOCOL_VERSION", message);
  });
  return (version) => min <= version && version <= max && !((options.secureOptions ?? 0) & SSL_OP_NO[version]);
}

function readKey(given: unknown, sharedPassphrase?: string): string {
  const { pem = given, passphrase = sharedPassphrase } = given as { pem?: unknown; passphrase?: string };
  if (passphrase != null) validateString(passphrase, "options.passphrase");
  const key = readPrivateKey({ key: bytesOfOption(pem, "options.key"), passphrase: passphrase ?? "" });
  return writePem({ label: "PRIVATE KEY", bytes: writeStructure("pkcs8", key) });
}

function readChain(pem: unknown): Uint8Array[] {
  const chain = certificatesIn(pem, "options.cert");
  if (chain.length === 0) throw codedError("ERR_OSSL_PEM_NO_START_LINE", "error:0480006C:PEM routines::no start line");
  return chain;
}

/** As in OpenSSL, a lone certificate is sent with its issuers from `ca`. */
function completed(chain: Uint8Array[], authorities: Uint8Array[]): Uint8Array[] {
  const path = readable(chain);
  if (chain.length !== 1 || path.length !== 1) return chain;
  const candidates = readable(authorities);
  for (const certificate of path) {
    const issuer = candidates.find((candidate) => certificate.checkIssued(candidate));
    if (issuer && !isSelfIssued(certificate) && !path.includes(issuer)) path.push(issuer);
  }
  return path.map(({ raw }) => raw);
}

/** What Node has as the native `context` of a SecureContext. */
export class Credentials {
  readonly settings: Settings;
  readonly allowsPartialChain: boolean;
  #roots?: Uint8Array[];

  constructor(options: SecureContextOptions) {
    const absent = ABSENT_OPTIONS.find((name) => Reflect.get(options, name));
    if (absent) throw notSupported(`The TLS option ${absent}`, USE_A_COMMAND);
    if (options.pfx) throw notSupported("The TLS option pfx", "give key and cert, which `openssl pkcs12` extracts");
    const { ca, ciphers, ecdhCurve = defaults.DEFAULT_ECDH_CURVE } = options;
    if (ciphers != null) validateString(ciphers, "options.ciphers");
    validateString(ecdhCurve, "options.ecdhCurve");
    const allows = allowedVersions(options);
    const suites = chooseSuites(ciphers || defaults.DEFAULT_CIPHERS);
    if (ca) this.#roots = [ca].flat().flatMap((pem) => certificatesIn(pem, "options.ca"));
    this.allowsPartialChain = Boolean(options.allowPartialTrustChain);
    this.settings = {
      chain: [],
      key: null,
      tls12: allows("TLSv1.2") && suites.tls12.length > 0,
      tls13: allows("TLSv1.3"),
      cipherSuites: [...suites.tls13, ...suites.tls12],
      groups: chooseGroups(ecdhCurve),
      honorCipherOrder: Boolean(options.honorCipherOrder),
      protocols: [],
      requestCertificate: false,
      requireCertificate: false,
    };
    this.#identify(options);
  }

  /** Of several keys and certificates, takes the first pair that belongs together. */
  #identify({ key, cert, passphrase }: SecureContextOptions): void {
    const chains = [cert || []].flat().map(readChain);
    const keys = [key || []].flat().map((given) => readKey(given, passphrase));
    const pairs = chains.flatMap((chain) => keys.map((key) => ({ key, chain: completed(chain, this.#roots ?? []) })));
    const failures = pairs.map((pair) => engine.op_tls_check_identity({ ...this.settings, ...pair }));
    const [failure] = failures;
    if (failures.includes(null)) Object.assign(this.settings, pairs[failures.indexOf(null)]);
    else if (failure?.kind.includes("KeyMismatch")) {
      const message = "error:05800074:x509 certificate routines::key values mismatch";
      throw codedError("ERR_OSSL_X509_KEY_VALUES_MISMATCH", message);
    } else if (failure) throw notSupported("This TLS key", "use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519");
  }

  get roots(): Uint8Array[] {
    return this.#roots ?? defaultRoots();
  }

  addCACert(pem: unknown): void {
    this.#roots = [...this.roots, ...certificatesIn(pem, "cert")];
  }
}

export class SecureContext {
  readonly context: Credentials;

  constructor(options?: SecureContextOptions | null) {
    this.context = new Credentials(options ?? {});
  }
}

export const createSecureContext = (options?: SecureContextOptions | null) => new SecureContext(options);

/** From the forms of the `ALPNProtocols` option: a list, or the names each after its length. */
export function protocolNames(given: unknown): Uint8Array[] {
  if (given == null) return [];
  if (Array.isArray(given)) {
    const names = given.map((name) => Buffer.from(name));
    const long = names.findIndex((name) => name.length > 255);
    if (long < 0) return names;
    throw outOfRange(`The byte length of the protocol at index ${long}`, "<= 255", names[long].length);
  }
  if (!ArrayBuffer.isView(given)) throw invalidArgType("options.ALPNProtocols", ["Array", "Buffer"], given);
  const [bytes, names] = [bytesOfOption(given, "options.ALPNProtocols"), [] as Uint8Array[]];
  for (let at = 0; at < bytes.length; at += 1 + bytes[at]) names.push(bytes.slice(at + 1, at + 1 + bytes[at]));
  return names;
}

export function convertALPNProtocols(protocols: unknown, out: { ALPNProtocols?: Uint8Array }): void {
  out.ALPNProtocols = Buffer.concat(protocolNames(protocols).flatMap((name) => [Uint8Array.of(name.length), name]));
}
