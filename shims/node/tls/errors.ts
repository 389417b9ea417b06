// Failures under the codes and words that OpenSSL gives them in Node, which programs test for.
import type { Failure } from "./engine.ts";

const ALERTS: Record<string, string | undefined> = {
  UnexpectedMessage: "ssl/tls alert unexpected message",
  BadRecordMac: "ssl/tls alert bad record mac",
  HandshakeFailure: "ssl/tls alert handshake failure",
  BadCertificate: "ssl/tls alert bad certificate",
  CertificateExpired: "ssl/tls alert certificate expired",
  CertificateUnknown: "ssl/tls alert certificate unknown",
  IllegalParameter: "ssl/tls alert illegal parameter",
  UnrecognisedName: "tlsv1 unrecognized name",
  CertificateRequired: "tlsv13 alert certificate required",
};

const REASONS: [kind: RegExp, reason: string][] = [
  [/InvalidContentType|UnknownProtocolVersion/, "wrong version number"],
  [/MessageTooLarge/, "packet length too long"],
  [/NoApplicationProtocol/, "no application protocol"],
  [/NoCertificatesPresented/, "peer did not return a certificate"],
  [/NoCipherSuitesInCommon|NoSignatureSchemesInCommon|no key and cert/, "no shared cipher"],
  [/NoKxGroupsInCommon/, "no suitable key share"],
  [/PeerIncompatible.*(Tls1|Version)/, "unsupported protocol"],
  [/no usable cipher suites/, "no protocols available"],
  [/DecryptError/, "decryption failed or bad record mac"],
  [/Inappropriate/, "unexpected message"],
];

export function sslError(reason: string, detail?: string): Error {
  const code = `ERR_SSL_${reason.toUpperCase().replaceAll(" ", "_")}`;
  const error = new Error(`SSL routines::${reason}${detail ? ` (${detail})` : ""}`);
  return Object.assign(error, { library: "SSL routines", reason, code });
}

export function protocolError({ kind, message }: Failure): Error {
  const alert = /^AlertReceived\((\w+)/.exec(kind)?.[1];
  if (alert) return sslError(ALERTS[alert] ?? `tlsv1 alert${alert.replace(/[A-Z]+/g, " $&").toLowerCase()}`);
  return sslError(REASONS.find(([pattern]) => pattern.test(kind))?.[1] ?? "handshake failure", message);
}

export const codedError = (code: string, message: string) => Object.assign(new Error(message), { code });

export const USE_A_COMMAND = "run `node`, `curl` or `openssl` with `$`";
