import type { OutgoingHttpHeaders } from "node:http";
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateInteger, validateObject } from "../../internal/validate.ts";
import { inspect } from "../util/inspect.ts";
import { STATUS_CODES } from "./constants.ts";
import { diagnostics } from "./diagnostics.ts";
import { headersSent, invalidCharacter } from "./errors.ts";
import { type Fields, namesChunked, toPairs, validated } from "./head.ts";
import type { IncomingMessage } from "./incoming.ts";
import { type Callback, emitClose, OutgoingMessage, type OutgoingOptions } from "./outgoing.ts";
import { HEADERS } from "./outgoing-headers.ts";
import type { HttpSocket } from "./socket.ts";
import { hasInvalidCharacter, type ParsingOptions, type Validation, validationOf } from "./validation.ts";

const LINK = /^<[^>\r\n]*>(?:\s*;\s*[^;"\s=]+(?:=(?:"[^;"]*"|[^;"\s]*))?)*$/;

function invalidStatus(status: unknown): Error {
  const shown = typeof status === "object" ? inspect(status) : String(status);
  return nodeError(RangeError, "ERR_HTTP_INVALID_STATUS_CODE", `Invalid status code: ${shown}`);
}

function linkValue(links: unknown): string {
  const list: unknown[] = Array.isArray(links) ? links : [links];
  for (const link of list) {
    if (typeof link === "string" && LINK.test(link)) continue;
    const reason = 'must be an array or string of format "</styles.css>; rel=preload; as=style"';
    throw invalidArgValue("hints", link, reason);
  }
  return list.join(", ");
}

function closeResponse(this: HttpSocket): void {
  if (this._httpMessage) emitClose(this._httpMessage);
}

/** What `writeHead` is given replaces what was set before, but may itself repeat a name. */
function mergeFields(response: ServerResponse, fields: Fields | undefined): void {
  const pairs = toPairs(fields).filter(([name]) => name);
  if (!Array.isArray(fields)) {
    for (const [name, value] of pairs) response.setHeader(name, value);
    return;
  }
  for (const [name] of pairs) response.removeHeader(name);
  for (const [name, value] of pairs) response.appendHeader(name, value);
}

export class ServerResponse extends OutgoingMessage {
  req: IncomingMessage;
  _sent100 = false;
  _expect_continue = false;
  declare statusCode: number;
  declare statusMessage: string | undefined;

  constructor(request: IncomingMessage, options?: OutgoingOptions) {
    super(options);
    this.req = request;
    this.sendDate = true;
    if (request.method === "HEAD") this._hasBody = false;
    if (Number(request.httpVersionMajor) < 1 || Number(request.httpVersionMinor) < 1) {
      this.useChunkedEncodingByDefault = namesChunked(request.headers?.te);
      this.shouldKeepAlive = false;
    }
    diagnostics.responseCreated.publish({ request, response: this });
  }

  assignSocket(socket: HttpSocket): void {
    if (socket._httpMessage) {
      throw nodeError(Error, "ERR_HTTP_SOCKET_ASSIGNED", "ServerResponse has an already assigned socket");
    }
    socket._httpMessage = this;
    socket.on("close", closeResponse);
    this.socket = socket;
    this.emit("socket", socket);
    this._flush();
  }

  detachSocket(socket: HttpSocket): void {
    socket.removeListener("close", closeResponse);
    socket._httpMessage = null;
    this.socket = null;
  }

  writeInformation(statusCode: number, fields?: Fields | Callback, callback?: Callback): void {
    if (this._header) throw headersSent("write");
    validateInteger(statusCode, "statusCode", 100, 199);
    if (statusCode === 101) throw invalidStatus(statusCode);
    const [given, done] = typeof fields === "function" ? [undefined, fields] : [fields, callback];
    const lines = validated(this, given).map(([name, value]) => `${name}: ${value}\r\n`);
    const reason = STATUS_CODES[statusCode] ?? "unknown";
    this._writeRaw(`HTTP/1.1 ${statusCode} ${reason}\r\n${lines.join("")}\r\n`, "latin1", done);
  }

  writeContinue(callback?: Callback): void {
    this.writeInformation(100, undefined, callback);
    this._sent100 = true;
  }

  writeProcessing(callback?: Callback): void {
    this.writeInformation(102, undefined, callback);
  }

  writeEarlyHints(hints: OutgoingHttpHeaders, callback?: Callback): void {
    validateObject(hints, "hints");
    const { link, ...others } = hints;
    const Link = linkValue(link ?? []);
    if (Link) this.writeInformation(103, { Link, ...others }, callback);
  }

  writeHead(status: number, reason?: string | Fields, fields?: Fields): this {
    if (this._header) throw headersSent("write");
    const statusCode = status | 0;
    if (statusCode < 100 || statusCode > 999) throw invalidStatus(status);
    if (typeof reason === "string") this.statusMessage = reason;
    else this.statusMessage ||= STATUS_CODES[statusCode] ?? "unknown";
    this.statusCode = statusCode;
    const given = typeof reason === "string" ? fields : (fields ?? reason);
    if (this[HEADERS]) mergeFields(this, given);
    if (hasInvalidCharacter(this.statusMessage)) throw invalidCharacter("statusMessage");
    if (statusCode === 204 || statusCode === 304 || statusCode < 200) this._hasBody = false;
    // The client may or may not send the body that it was never asked for.
    if (this._expect_continue && !this._sent100) this.shouldKeepAlive = false;
    this._storeHeader(`HTTP/1.1 ${statusCode} ${this.statusMessage}\r\n`, this[HEADERS] ?? given);
    return this;
  }

  override _implicitHeader(): void {
    this.writeHead(this.statusCode);
  }

  override _validation(): Validation {
    return validationOf(this.req?.socket?.server as ParsingOptions | undefined);
  }
}
Object.assign(ServerResponse.prototype, { statusCode: 200, statusMessage: undefined });
