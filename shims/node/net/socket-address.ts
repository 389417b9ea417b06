import type { IPVersion, SocketAddress as NodeSocketAddress, SocketAddressInitOptions } from "node:net";
import { invalidArgValue } from "../../internal/errors.ts";
import { validateObject, validateString, validateUint32 } from "../../internal/validate.ts";
import { URL } from "../../web/standard.ts";
import { inspect } from "../util/inspect.ts";
import { validatePort } from "./errors.ts";
import { canonicalIp, isIP } from "./ip.ts";

export class SocketAddress implements NodeSocketAddress {
  readonly #fields: Required<SocketAddressInitOptions> & { address: string; family: IPVersion };

  constructor(options: SocketAddressInitOptions = {}) {
    validateObject(options, "options");
    const { family: spelled = "ipv4", port = 0, flowlabel = 0 } = options;
    const family = typeof spelled === "string" ? spelled.toLowerCase() : spelled;
    if (family !== "ipv4" && family !== "ipv6") throw invalidArgValue("options.family", spelled);
    const { address = family === "ipv4" ? "127.0.0.1" : "::" } = options;
    validateString(address, "options.address");
    validateUint32(flowlabel, "options.flowlabel");
    const validPort = validatePort(port, "options.port");
    if (`ipv${isIP(address)}` !== family) {
      throw Object.assign(new Error("Invalid socket address"), { code: "ERR_INVALID_ADDRESS" });
    }
    const label = family === "ipv6" ? flowlabel & 0xfffff : 0;
    this.#fields = { address: canonicalIp(address), port: validPort, family, flowlabel: label };
  }

  static isSocketAddress(value: unknown): value is SocketAddress {
    return typeof value === "object" && value !== null && #fields in value;
  }

  static parse(input: string): SocketAddress | undefined {
    validateString(input, "input");
    // A scheme whose usual port is not left out of the URL would not normalise the address.
    const [url, other] = [URL.parse(`http://${input}`), URL.parse(`https://${input}`)];
    const address = url?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (!url || !isIP(address)) return undefined;
    const port = Number(url.port || other?.port);
    return new SocketAddress({ address, port, family: isIP(address) === 6 ? "ipv6" : "ipv4" });
  }

  get address(): string {
    return this.#fields.address;
  }

  get port(): number {
    return this.#fields.port ?? 0;
  }

  get family(): IPVersion {
    return this.#fields.family;
  }

  get flowlabel(): number {
    return this.#fields.flowlabel ?? 0;
  }

  toJSON(): SocketAddressInitOptions {
    return { ...this.#fields };
  }

  [Symbol.for("nodejs.util.inspect.custom")](depth: number, options: object): unknown {
    return depth < 0 ? this : `SocketAddress ${inspect(this.#fields, options)}`;
  }
}
