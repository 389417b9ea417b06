import type { IPVersion } from "node:net";
import { invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import { validateArray, validateInt32, validateString } from "../../internal/validate.ts";
import { inspect } from "../util/inspect.ts";
import { isIP, toBits } from "./ip.ts";
import { SocketAddress } from "./socket-address.ts";

type Address = string | SocketAddress;
/** How the rule is listed, and the first and last address that it covers. */
type Rule = [text: string, span: [bigint, bigint]];

const KINDS = ["Address", "Subnet", "Range"];
const RULE = /^(Address|Range|Subnet): (IPv[46]) ([\da-fA-F.:]+)(?:[-/]([\da-fA-F.:]+))?$/;

function parse(address: Address, family: string, name: string): SocketAddress {
  if (SocketAddress.isSocketAddress(address)) return address;
  validateString(address, name);
  validateString(family, "family");
  return new SocketAddress({ address, family: family as IPVersion });
}

const shown = ({ family, address }: SocketAddress) => `IPv${family.at(-1)} ${address}`;

function addressRule(address: Address, family: string): Rule {
  const one = parse(address, family, "address");
  return [`Address: ${shown(one)}`, [toBits(one.address), toBits(one.address)]];
}

function rangeRule(start: Address, end: Address, family: string): Rule {
  const [first, last] = [parse(start, family, "start"), parse(end, family, "end")];
  if (toBits(first.address) > toBits(last.address)) throw invalidArgValue("start", first, "must come before end");
  return [`Range: ${shown(first)}-${last.address}`, [toBits(first.address), toBits(last.address)]];
}

function subnetRule(network: Address, prefix: number, family: string): Rule {
  const base = parse(network, family, "network");
  const width = base.family === "ipv4" ? 32 : 128;
  validateInt32(prefix, "prefix", 0, width);
  const rest = (1n << BigInt(width - prefix)) - 1n;
  return [`Subnet: ${shown(base)}/${prefix}`, [toBits(base.address) & ~rest, toBits(base.address) | rest]];
}

function cidrRule(cidr: string): Rule {
  validateString(cidr, "cidr");
  const [, network, prefix] = /^(.*)\/(\d+)$/.exec(cidr) ?? [];
  if (!network) throw invalidArgValue("cidr", cidr, 'must contain a prefix length (e.g. "10.0.0.0/8")');
  return subnetRule(network, Number(prefix), network.includes(":") ? "ipv6" : "ipv4");
}

export class BlockList {
  static readonly PRIVATE_RANGES: readonly string[] = Object.freeze([
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "127.0.0.0/8",
    "::1/128",
    "169.254.0.0/16",
    "fe80::/10",
    "fc00::/7",
  ]);

  readonly #rules = new Map<Rule[0], Rule[1]>();

  static isBlockList(value: unknown): value is BlockList {
    return typeof value === "object" && value !== null && #rules in value;
  }

  addAddress(address: Address, family = "ipv4"): void {
    this.#rules.set(...addressRule(address, family));
  }

  addAddresses(addresses: Address[], family = "ipv4"): void {
    validateArray(addresses, "addresses");
    for (const rule of addresses.map((address) => addressRule(address, family))) this.#rules.set(...rule);
  }

  addRange(start: Address, end: Address, family = "ipv4"): void {
    this.#rules.set(...rangeRule(start, end, family));
  }

  addSubnet(network: Address, prefix: number, family = "ipv4"): void {
    this.#rules.set(...subnetRule(network, prefix, family));
  }

  addCIDR(cidr: string): void {
    this.#rules.set(...cidrRule(cidr));
  }

  addCIDRs(cidrs: string[]): void {
    validateArray(cidrs, "cidrs");
    for (const rule of cidrs.map(cidrRule)) this.#rules.set(...rule);
  }

  removeAddress(address: Address, family = "ipv4"): void {
    this.#rules.delete(addressRule(address, family)[0]);
  }

  removeRange(start: Address, end: Address, family = "ipv4"): void {
    this.#rules.delete(rangeRule(start, end, family)[0]);
  }

  removeSubnet(network: Address, prefix: number, family = "ipv4"): void {
    this.#rules.delete(subnetRule(network, prefix, family)[0]);
  }

  removeCIDR(cidr: string): void {
    this.#rules.delete(cidrRule(cidr)[0]);
  }

  clear(): void {
    this.#rules.clear();
  }

  check(address: Address, family = "ipv4"): boolean {
    if (!SocketAddress.isSocketAddress(address)) {
      validateString(address, "address");
      validateString(family, "family");
      if (`ipv${isIP(address)}` !== family.toLowerCase()) return false;
    }
    const bits = toBits(typeof address === "string" ? address : address.address);
    return this.#rules.values().some(([first, last]) => first <= bits && bits <= last);
  }

  get rules(): string[] {
    const newestFirst = [...this.#rules.keys()].reverse();
    return KINDS.flatMap((kind) => newestFirst.filter((rule) => rule.startsWith(kind)));
  }

  get size(): number {
    return this.#rules.size;
  }

  toJSON(): string[] {
    return this.rules;
  }

  /** As in Node, lines that are no rule are passed over. */
  fromJSON(data: string | readonly string[]): void {
    const lines: unknown = typeof data === "string" ? JSON.parse(data) : data;
    if (!Array.isArray(lines) || lines.some((line) => typeof line !== "string")) {
      throw invalidArgType("data", ["string", "string[]"], data);
    }
    for (const line of lines) {
      const [, kind, family, first, second] = RULE.exec(line) ?? [];
      if (kind === "Address") this.addAddress(first, family);
      else if (kind === "Range" && second) this.addRange(first, second, family);
      else if (kind === "Subnet" && second) this.addSubnet(first, Number(second), family);
    }
  }

  [Symbol.for("nodejs.util.inspect.custom")](depth: number, options: object): unknown {
    return depth < 0 ? this : `BlockList ${inspect({ rules: this.rules }, options)}`;
  }
}
