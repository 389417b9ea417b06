// What may stand in a header.
import { invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateBoolean, validateInteger, validateOneOf } from "../../internal/validate.ts";
import { invalidCharacter, invalidToken } from "./errors.ts";

export type Validation = "strict" | "relaxed" | "insecure";

export interface ParsingOptions {
  maxHeaderSize?: number;
  insecureHTTPParser?: boolean;
  httpValidation?: Validation;
  joinDuplicateHeaders?: boolean;
}

export const isToken = (text: string) => /^[!#$%&'*+.^_`|~\w-]+$/.test(text);

export function hasInvalidCharacter(value: unknown, validation: Validation = "strict"): boolean {
  return (validation === "strict" ? /[^\t -~\x80-\xff]/ : /[\0\r\n\u0100-\uffff]/).test(value as string);
}

export function validateHeaderName(name: unknown, label = "Header name"): asserts name is string {
  if (typeof name !== "string" || !isToken(name)) throw invalidToken(label, name);
}

export function validateHeaderValue(name: string, value: unknown, validation?: Validation): void {
  if (value === undefined) {
    throw nodeError(TypeError, "ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`);
  }
  if (hasInvalidCharacter(value, validation)) throw invalidCharacter("header content", name);
}

/** Checks and picks the options that servers and requests share. */
export function parsingOptions(options: ParsingOptions): ParsingOptions {
  const { maxHeaderSize, insecureHTTPParser, httpValidation, joinDuplicateHeaders } = options;
  if (maxHeaderSize !== undefined) validateInteger(maxHeaderSize, "maxHeaderSize", 0);
  if (insecureHTTPParser !== undefined) validateBoolean(insecureHTTPParser, "options.insecureHTTPParser");
  if (joinDuplicateHeaders !== undefined) validateBoolean(joinDuplicateHeaders, "options.joinDuplicateHeaders");
  if (httpValidation !== undefined) {
    const name = "options.httpValidation";
    validateOneOf(httpValidation, name, ["strict", "relaxed", "insecure"]);
    if (insecureHTTPParser !== undefined) {
      throw invalidArgValue(name, httpValidation, "cannot be used together with options.insecureHTTPParser");
    }
  }
  return { maxHeaderSize, insecureHTTPParser, httpValidation, joinDuplicateHeaders };
}

export function validationOf(options: ParsingOptions | undefined): Validation {
  return options?.httpValidation ?? (options?.insecureHTTPParser ? "insecure" : "strict");
}
