// util.parseArgs

import type { ParseArgsConfig, ParseArgsOptionDescriptor } from "node:util";
import { invalidArgType, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateArray, validateBoolean, validateObject, validateString } from "../../internal/validate.ts";
import { currentProcess } from "./environment.ts";

type Options = Map<string, ParseArgsOptionDescriptor>;

interface OptionToken {
  kind: "option";
  name: string;
  rawName: string;
  index: number;
  value: string | undefined;
  inlineValue: boolean | undefined;
}
type Token =
  OptionToken | { kind: "positional"; index: number; value: string } | { kind: "option-terminator"; index: number };

/** Nothing inherited may count as configuration. */
const ownPart = <T extends object>(value: T): T => Object.assign(Object.create(null), value);

const looksLikeOption = (arg: string | undefined) => typeof arg === "string" && arg.length > 1 && arg.startsWith("-");

function validateOption(name: string, descriptor: unknown): ParseArgsOptionDescriptor {
  const path = `options.${name}`;
  validateObject(descriptor, path);
  const option = ownPart(descriptor as ParseArgsOptionDescriptor);
  if (option.type !== "string" && option.type !== "boolean") {
    throw invalidArgType(`${path}.type`, "('string|boolean')", option.type);
  }
  if ("short" in option) {
    validateString(option.short, `${path}.short`);
    if (option.short.length !== 1) throw invalidArgValue(`${path}.short`, option.short, "must be a single character");
  }
  if ("multiple" in option) validateBoolean(option.multiple, `${path}.multiple`);
  if (option.default === undefined) return option;
  const validate: (value: unknown, name: string) => void = option.type === "string" ? validateString : validateBoolean;
  if (option.multiple) {
    validateArray(option.default, `${path}.default`);
    for (const [index, item] of option.default.entries()) validate(item, `${path}.default[${index}]`);
  } else {
    validate(option.default, `${path}.default`);
  }
  return option;
}

/** The options in one argument, such as `--name=value` or `-abcVALUE`, each with its inline value. */
function* optionsIn(arg: string, options: Options): Generator<[name: string, rawName: string, value?: string]> {
  if (arg.startsWith("--")) {
    const equals = arg.indexOf("=", 3);
    yield equals === -1 ? [arg.slice(2), arg] : [arg.slice(2, equals), arg.slice(0, equals), arg.slice(equals + 1)];
    return;
  }
  for (let at = 1; at < arg.length; at++) {
    const name = [...options].find(([, option]) => option.short === arg[at])?.[0] ?? arg[at];
    if (options.get(name)?.type === "string" && at + 1 < arg.length)
      return yield [name, `-${arg[at]}`, arg.slice(at + 1)];
    yield [name, `-${arg[at]}`];
  }
}

function tokenize(args: readonly string[], options: Options): Token[] {
  const tokens: Token[] = [];
  let isTerminated = false;
  for (let index = 0; index < args.length; index++) {
    const arg = args[index];
    if (isTerminated || !looksLikeOption(arg)) {
      tokens.push({ kind: "positional", index, value: arg });
    } else if (arg === "--") {
      tokens.push({ kind: "option-terminator", index });
      isTerminated = true;
    } else {
      for (const [name, rawName, inline] of optionsIn(arg, options)) {
        const takesNext =
          inline === undefined && options.get(name)?.type === "string" && (args[index + 1] ?? null) !== null;
        const inlineValue = takesNext ? false : inline === undefined ? undefined : true;
        tokens.push({ kind: "option", name, rawName, index, value: takesNext ? args[++index] : inline, inlineValue });
      }
    }
  }
  return tokens;
}

function unknownOption({ rawName }: OptionToken, allowPositionals: boolean): Error {
  const hint = `. To specify a positional argument starting with a '-', place it at the end of the command after '--', as in '-- ${JSON.stringify(rawName)}`;
  return nodeError(
    TypeError,
    "ERR_PARSE_ARGS_UNKNOWN_OPTION",
    `Unknown option '${rawName}'${allowPositionals ? hint : ""}`,
  );
}

function checkValue(token: OptionToken, name: string, option: ParseArgsOptionDescriptor): void {
  const invalid = (message: string) => nodeError(TypeError, "ERR_PARSE_ARGS_INVALID_OPTION_VALUE", message);
  const spelling = `${option.short ? `-${option.short}, ` : ""}--${name}`;
  const { rawName, value } = token;
  if (option.type === "string" && typeof value !== "string")
    throw invalid(`Option '${spelling} <value>' argument missing`);
  if (option.type === "boolean" && value !== undefined) throw invalid(`Option '${spelling}' does not take an argument`);
  if (token.inlineValue || !looksLikeOption(value)) return;
  const example = `'--${name}=-XYZ'${rawName.startsWith("--") ? "" : ` or '${rawName}-XYZ'`}`;
  throw invalid(
    `Option '${rawName}' argument is ambiguous.\nDid you forget to specify the option argument for '${rawName}'?\n` +
      `To specify an option argument starting with a dash use ${example}.`,
  );
}

export function parseArgs(configuration: ParseArgsConfig = {}) {
  const config = ownPart(configuration);
  const flag = (name: keyof ParseArgsConfig, fallback: boolean): boolean => {
    const value = config[name] ?? fallback;
    validateBoolean(value, name);
    return value;
  };
  const args = config.args ?? currentProcess().argv.slice(2);
  validateArray(args, "args");
  const strict = flag("strict", true);
  const allowPositionals = flag("allowPositionals", !strict);
  const wantsTokens = flag("tokens", false);
  const allowNegative = flag("allowNegative", false);
  const descriptors = config.options ?? {};
  validateObject(descriptors, "options");
  const options: Options = new Map(Object.entries(descriptors).map(([name, it]) => [name, validateOption(name, it)]));

  const tokens = tokenize(args, options);
  const values: Record<string, unknown> = Object.create(null);
  const positionals: string[] = [];
  for (const token of tokens) {
    if (token.kind === "positional") {
      const message = `Unexpected argument '${token.value}'. This command does not take positional arguments`;
      if (!allowPositionals) throw nodeError(TypeError, "ERR_PARSE_ARGS_UNEXPECTED_POSITIONAL", message);
      positionals.push(token.value);
    }
    if (token.kind !== "option") continue;
    const negated = allowNegative && token.name.startsWith("no-") ? token.name.slice(3) : undefined;
    if (strict) {
      const name =
        negated && !options.has(token.name) && options.get(negated)?.type === "boolean" ? negated : token.name;
      const option = options.get(name);
      if (option === undefined) throw unknownOption(token, allowPositionals);
      checkValue(token, name, option);
    }
    if (negated !== undefined && token.value === undefined) token.name = negated;
    const value = token.value ?? negated === undefined;
    const earlier = (values[token.name] ?? []) as unknown[];
    values[token.name] = options.get(token.name)?.multiple ? [...earlier, value] : value;
  }
  for (const [name, option] of options) {
    if (option.default !== undefined) values[name] ??= option.default;
  }
  // A caller who copies the values into a plain object must not have its prototype replaced.
  Reflect.deleteProperty(values, "__proto__");
  return wantsTokens ? { values, positionals, tokens } : { values, positionals };
}
