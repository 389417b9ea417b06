// The parts of `process.binding` that old packages read, and that public modules have too.
import { builtinNames, loadBuiltin } from "../../internal/builtins.ts";
import { notSupported } from "../../internal/errors.ts";

const member = (module: string, name: string): object => Reflect.get(loadBuiltin(module) as object, name);

const BINDINGS = new Map<string, () => object>([
  [
    "buffer",
    () => ({ kMaxLength: member("buffer", "kMaxLength"), kStringMaxLength: member("buffer", "kStringMaxLength") }),
  ],
  [
    "constants",
    () => Object.fromEntries(["os", "fs", "crypto", "zlib"].map((name) => [name, member(name, "constants")])),
  ],
  // Node has each module's source here. Packages want only the names.
  ["natives", () => Object.fromEntries(builtinNames.map((name) => [name.replace("node:", ""), ""]))],
  ["util", () => ({ ...member("util", "types") })],
  ["uv", () => ({ errname: member("util", "getSystemErrorName"), getErrorMap: member("util", "getSystemErrorMap") })],
]);

export function binding(name: string): object {
  const make = BINDINGS.get(name);
  if (!make) throw notSupported(`process.binding("${name}")`, "use the public module of that name");
  return make();
}
