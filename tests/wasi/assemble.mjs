// Makes the tests' programs.
//   node assemble.mjs DIRECTORY            assembles programs/*.wat there, and tool.wat also as a component
//   node assemble.mjs DIRECTORY MODULE...  writes each WASI 0.1 module there as a WASI 0.2 component
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { componentNew, parse, preview1AdapterCommandPath } from "@bytecodealliance/jco";

const [directory, ...modules] = process.argv.slice(2);
const adapter = ["wasi_snapshot_preview1", readFileSync(preview1AdapterCommandPath())];
const adapt = async (module, name) =>
  writeFileSync(join(directory, name), await componentNew(readFileSync(module), [adapter]));

for (const module of modules) await adapt(module, basename(module));
if (modules.length === 0) {
  const sources = new URL("programs/", import.meta.url);
  for (const name of readdirSync(sources)) {
    const text = readFileSync(new URL(name, sources), "utf8");
    writeFileSync(join(directory, name.replace(/\.wat$/, ".wasm")), await parse(text));
  }
  // The compiler keeps a table of locals by blocks, here of 8 GB.
  const locals = Array.from({ length: 40_000 }, (_, index) => `i32.const 0 local.set ${index}`);
  const body = `(local ${"i32 ".repeat(locals.length)}) ${"block end ".repeat(50_000)} ${locals.join(" ")}`;
  writeFileSync(join(directory, "sprawl.wasm"), await parse(`(module (func (export "_start") ${body}))`));
  await adapt(join(directory, "tool.wasm"), "tool-component.wasm");
}
