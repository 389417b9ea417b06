import { getCiphers } from "./ciphers.ts";
import { connect, identityCheck } from "./client.ts";
import { convertALPNProtocols, createSecureContext, defaults, SecureContext } from "./context.ts";
import { createServer, Server } from "./server.ts";
import { TLSSocket } from "./socket.ts";
import { getCACertificates, setDefaultCACertificates } from "./trust.ts";

let rootCertificates: readonly string[] | undefined;

const members = {
  CLIENT_RENEG_LIMIT: 3,
  CLIENT_RENEG_WINDOW: 600,
  getCiphers,
  getCertificateCompressionAlgorithms: (): string[] => [],
  get rootCertificates() {
    rootCertificates ??= getCACertificates("bundled");
    return rootCertificates;
  },
  getCACertificates,
  setDefaultCACertificates,
  convertALPNProtocols,
  get checkServerIdentity() {
    return identityCheck.current;
  },
  set checkServerIdentity(check) {
    identityCheck.current = check;
  },
  createSecureContext,
  SecureContext,
  TLSSocket,
  Server,
  createServer,
  connect,
};

export default Object.defineProperties(defaults, Object.getOwnPropertyDescriptors(members)) as typeof defaults &
  typeof members;
