import { nodeError } from "../../internal/errors.ts";

export function connectionReset(message: string): Error {
  return Object.assign(new Error(message), { code: "ECONNRESET" });
}

export function headersSent(action: string): Error {
  return nodeError(Error, "ERR_HTTP_HEADERS_SENT", `Cannot ${action} headers after they are sent to the client`);
}

export function invalidToken(label: string, token: unknown): Error {
  return nodeError(TypeError, "ERR_INVALID_HTTP_TOKEN", `${label} must be a valid HTTP token ["${String(token)}"]`);
}

export function invalidCharacter(place: string, field?: string): Error {
  const suffix = field === undefined ? "" : ` ["${field}"]`;
  return nodeError(TypeError, "ERR_INVALID_CHAR", `Invalid character in ${place}${suffix}`);
}

export const writeAfterEnd = () => nodeError(Error, "ERR_STREAM_WRITE_AFTER_END", "write after end");

/** A socket that we destroy ourselves closes early, which is no news. */
export function unlessPrematureClose(error?: NodeJS.ErrnoException | null): Error | undefined {
  return error && error.code !== "ERR_STREAM_PREMATURE_CLOSE" ? error : undefined;
}
