import { describeErrno } from "../../internal/system-constants.ts";

/** How the supervisor describes an exchange that failed. */
export interface Failure {
  message: string;
  code?: string | null;
  errno?: number | null;
  syscall?: string | null;
  peer?: [host: string, port: number] | null;
}

const CLASS_NAMES: Record<string, string | undefined> = {
  UND_ERR_CONNECT_TIMEOUT: "ConnectTimeoutError",
  UND_ERR_INVALID_ARG: "InvalidArgumentError",
  UND_ERR_NOT_SUPPORTED: "NotSupportedError",
  UND_ERR_REQ_CONTENT_LENGTH_MISMATCH: "RequestContentLengthMismatchError",
  UND_ERR_SOCKET: "SocketError",
};

const LOOKUP_ERRNOS: Record<string, number | undefined> = { EAI_AGAIN: -3001, ENOTFOUND: -3008 };

/** The error that Node would give as the `cause`. */
export function toCause({ message, code, errno, syscall, peer }: Failure): Error {
  if (errno) {
    const [name] = describeErrno(errno);
    const error = new Error(`${syscall} ${name}${peer ? ` ${peer.join(":")}` : ""}${message}`);
    return Object.assign(error, { errno: -errno, code: name, syscall }, peer && { address: peer[0], port: peer[1] });
  }
  const error = new Error(message);
  if (!code) return error;
  if (peer) return Object.assign(error, { errno: LOOKUP_ERRNOS[code], code, syscall, hostname: peer[0] });
  const name = CLASS_NAMES[code];
  return Object.assign(error, name && { name }, { code });
}
