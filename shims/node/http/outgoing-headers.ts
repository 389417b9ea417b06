// The half of OutgoingMessage that keeps its headers until they are sent.
import type { OutgoingHttpHeader, OutgoingHttpHeaders } from "node:http";
import { invalidArgType } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { headersSent } from "./errors.ts";
import type { Field } from "./head.ts";
import type { OutgoingMessage } from "./outgoing.ts";
import { validateHeaderName, validateHeaderValue } from "./validation.ts";

/** Holds the fields by their lower-case names. */
export const HEADERS = Symbol("kOutHeaders");

export const storedFields = (message: OutgoingMessage): Field[] => Object.values(message[HEADERS] ?? {});

function keyOf(name: unknown): string {
  validateString(name, "name");
  return name.toLowerCase();
}

function checkField(message: OutgoingMessage, action: string, name: string, value: unknown): void {
  if (message._header) throw headersSent(action);
  validateHeaderName(name);
  validateHeaderValue(name, value, message._validation?.());
}

export const headerMethods = {
  setHeader(this: OutgoingMessage, name: string, value: OutgoingHttpHeader): OutgoingMessage {
    checkField(this, "set", name, value);
    const fields = this[HEADERS] ?? Object.create(null);
    fields[name.toLowerCase()] = [name, value];
    this[HEADERS] = fields;
    return this;
  },

  setHeaders(this: OutgoingMessage, headers: Headers | Map<string, OutgoingHttpHeader>): OutgoingMessage {
    if (this._header) throw headersSent("set");
    if (Array.isArray(headers) || typeof headers?.keys !== "function" || typeof headers.get !== "function") {
      throw invalidArgType("headers", ["Headers", "Map"], headers);
    }
    const cookies: string[] = [];
    for (const [name, value] of headers) {
      if (name === "set-cookie") cookies.push(...([value].flat() as string[]));
      else this.setHeader(name, value);
    }
    if (cookies.length > 0) this.setHeader("set-cookie", cookies);
    return this;
  },

  appendHeader(this: OutgoingMessage, name: string, value: OutgoingHttpHeader): OutgoingMessage {
    checkField(this, "append", name, value);
    const field = this[HEADERS]?.[name.toLowerCase()];
    if (!field) return this.setHeader(name, value);
    field[1] = [field[1], value].flat() as string[];
    return this;
  },

  getHeader(this: OutgoingMessage, name: string): OutgoingHttpHeader | undefined {
    const key = keyOf(name);
    return this[HEADERS]?.[key]?.[1];
  },

  getHeaderNames(this: OutgoingMessage): string[] {
    return Object.keys(this[HEADERS] ?? {});
  },

  getRawHeaderNames(this: OutgoingMessage): string[] {
    return storedFields(this).map(([name]) => name);
  },

  getHeaders(this: OutgoingMessage): OutgoingHttpHeaders {
    const headers = Object.create(null);
    for (const [name, value] of storedFields(this)) headers[name.toLowerCase()] = value;
    return headers;
  },

  hasHeader(this: OutgoingMessage, name: string): boolean {
    const key = keyOf(name);
    return this[HEADERS]?.[key] !== undefined;
  },

  /** Also keeps a header that would be added by default from being sent. */
  removeHeader(this: OutgoingMessage, name: string): void {
    const key = keyOf(name);
    if (this._header) throw headersSent("remove");
    if (key === "connection") this._removedConnection = true;
    if (key === "content-length") this._removedContLen = true;
    if (key === "transfer-encoding") this._removedTE = true;
    if (key === "date") this.sendDate = false;
    delete this[HEADERS]?.[key];
  },

  _renderHeaders(this: OutgoingMessage): OutgoingHttpHeaders {
    if (this._header) throw headersSent("render");
    return Object.fromEntries(storedFields(this));
  },
};
