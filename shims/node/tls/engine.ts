// rustls in the worker, as a function of bytes.
import { bindOps } from "../../internal/core.ts";

export interface Settings {
  chain: Uint8Array[];
  /** In PEM. */
  key: string | null;
  tls12: boolean;
  tls13: boolean;
  cipherSuites: number[];
  groups: number[];
  honorCipherOrder: boolean;
  protocols: Uint8Array[];
  requestCertificate: boolean;
  requireCertificate: boolean;
}

export interface Failure {
  /** rustls's name for it, such as `AlertReceived(UnknownCA)`. */
  kind: string;
  message: string;
}

export interface Hello {
  servername: string | null;
  protocols: string[];
}

export interface Progress {
  plaintext: Uint8Array | null;
  toSend: Uint8Array | null;
  hello: Hello | null;
  isSecure: boolean;
  hasEnded: boolean;
  failure: Failure | null;
}

export interface Agreement {
  isTls13: boolean;
  cipherSuite: number | null;
  group: number | null;
  protocol: string | null;
  chain: Uint8Array[];
}

type Outcome<T> = { Ok: T } | { Err: Failure };

export const engine = bindOps<{
  op_tls_connect(id: number, settings: Settings, servername: string): Progress;
  op_tls_receive(id: number, received: Uint8Array): Progress;
  op_tls_answer_hello(id: number, settings: Settings): Progress;
  op_tls_send(id: number, plaintext: Uint8Array, isLast: boolean): Progress;
  op_tls_agreement(id: number): Agreement | null;
  op_tls_export_keys(id: number, length: number, label: string, context: Uint8Array | null): Outcome<Uint8Array>;
  op_tls_close(id: number): void;
  op_tls_check_identity(settings: Settings): Failure | null;
  op_tls_judge(
    chain: Uint8Array[],
    roots: Uint8Array[],
    isClient: boolean,
    allowsPartialChain: boolean,
  ): [chain: Uint8Array[], rejection: { code: string; message: string } | null];
}>();
