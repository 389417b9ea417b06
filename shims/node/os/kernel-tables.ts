// What `os` learns from /proc. A table that the jail hides reads as empty.
import type { CpuInfo, NetworkInterfaceInfo } from "node:os";
import { bindOps } from "../../internal/core.ts";
import { URL } from "../../web/standard.ts";

type Table = "cpuinfo" | "meminfo" | "stat" | "net/fib_trie" | "net/if_inet6" | "net/route";

const ops = bindOps<{
  op_os_kernel_table(name: Table): string;
  op_os_hardware_address(name: string): string;
}>();

/** /proc/stat counts in hundredths of a second. */
const MS_PER_TICK = 10;

const captures = (table: string, pattern: RegExp) => Array.from(table.matchAll(pattern), (match) => match[1]);
const rows = (name: Table) => captures(ops.op_os_kernel_table(name), /^(.+)$/gm).map((row) => row.trim().split(/\s+/));

export function availableMemory(): number | undefined {
  const [kilobytes] = captures(ops.op_os_kernel_table("meminfo"), /^MemAvailable:\s*(\d+)/gm);
  return kilobytes ? Number(kilobytes) * 1024 : undefined;
}

export function cpus(): CpuInfo[] {
  const details = ops.op_os_kernel_table("cpuinfo");
  const models = captures(details, /^model name\s*: (.*)/gm);
  const speeds = captures(details, /^cpu MHz\s*: (\d+)/gm);
  return rows("stat")
    .filter(([label]) => /^cpu\d/.test(label))
    .map((row, index) => {
      const [, user, nice, sys, idle, , irq] = row.map((ticks) => Number(ticks) * MS_PER_TICK);
      const times = { user, nice, sys, idle, irq };
      return { model: models[index] ?? "unknown", speed: Number(speeds[index] ?? 0), times };
    });
}

type Address = { name: string; address: string; netmask: string; prefix: number; scopeid?: number };

const octets = (littleEndianHex: string) =>
  captures(littleEndianHex, /(..)/g)
    .map((pair) => Number.parseInt(pair, 16))
    .reverse();

/** The kernel lists local addresses without their interfaces, so each is matched to a route. */
function ipv4Addresses(): Address[] {
  const routes = rows("net/route")
    .slice(1)
    .filter(([, , gateway, , , , , mask]) => Number(`0x${gateway}`) === 0 && Number(`0x${mask}`) !== 0)
    .map(([name, network, , , , , , mask]) => ({ name, network: octets(network), mask: octets(mask) }));
  routes.unshift({ name: "lo", network: [127, 0, 0, 0], mask: [255, 0, 0, 0] });
  const locals = new Set(captures(ops.op_os_kernel_table("net/fib_trie"), /-- ([\d.]+)\n\s+\/32 host LOCAL/g));
  return [...locals].flatMap((address) => {
    const parts = address.split(".").map(Number);
    const route = routes.find(({ network, mask }) => parts.every((part, i) => (part & mask[i]) === network[i]));
    if (!route) return [];
    const prefix = route.mask.reduce((bits, part) => bits + part.toString(2).replaceAll("0", "").length, 0);
    return { name: route.name, address, netmask: route.mask.join("."), prefix };
  });
}

const shortIpv6 = (hex: string) => new URL(`http://[${captures(hex, /(.{4})/g).join(":")}]`).hostname.slice(1, -1);

function ipv6Addresses(): Address[] {
  return rows("net/if_inet6").map(([hex, index, prefixHex, , , name]) => {
    const prefix = Number.parseInt(prefixHex, 16);
    const mask = BigInt(`0b${"1".repeat(prefix).padEnd(128, "0")}`);
    const netmask = shortIpv6(mask.toString(16).padStart(32, "0"));
    const scopeid = hex.startsWith("fe80") ? Number.parseInt(index, 16) : 0;
    return { name, address: shortIpv6(hex), netmask, prefix, scopeid };
  });
}

/** Not by `getifaddrs`, which needs a socket. */
export function networkInterfaces(): NodeJS.Dict<NetworkInterfaceInfo[]> {
  const interfaces: NodeJS.Dict<NetworkInterfaceInfo[]> = {};
  for (const { name, address, netmask, prefix, scopeid } of [...ipv4Addresses(), ...ipv6Addresses()]) {
    const mac = ops.op_os_hardware_address(name).trim() || "00:00:00:00:00:00";
    const link = { mac, internal: name === "lo", cidr: `${address}/${prefix}` };
    interfaces[name] ??= [];
    interfaces[name].push(
      scopeid === undefined
        ? { address, netmask, family: "IPv4", ...link }
        : { address, netmask, family: "IPv6", ...link, scopeid },
    );
  }
  return interfaces;
}
