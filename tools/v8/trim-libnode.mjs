// Writes a copy of libnode that loads faster, for a program that uses nothing in it but V8.
// The copy binds its own symbols ahead of time, as `ld -Bsymbolic` would have, and does not ask for
// the libraries that only Node's runtime calls.
// Usage: node trim-libnode.mjs LIBNODE COPY
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SharedLibrary } from "./shared-library.mjs";

const FOR_NODE_ALONE = /^lib(brotli\w+|cares|crypto|nghttp2|sqlite3|ssl|zstd)\.so/;
/** Nothing else in the process can define these. */
const IN_NODE_NAMESPACE = /^_Z(GV)?Z*NK?4node/;
/** The static initialisers that call those libraries. */
const INITIALISERS = ["ncrypto.cc", "node_http2.cc", "node_metadata.cc"].map((file) => `_GLOBAL__sub_I_${file}`);
/** The compiler's own initialiser, which has no effect. */
const NO_OP = "frame_dummy";

const [source, copy] = process.argv.slice(2);
const libnode = new SharedLibrary(readFileSync(source));

const unwanted = libnode.neededLibraries().filter((name) => FOR_NODE_ALONE.test(name));
const exportsOf = (name) => new SharedLibrary(readFileSync(join(dirname(source), name))).exportedNames();
const unreachable = new Set(unwanted.flatMap(exportsOf));

for (const relocation of libnode.addressRelocations()) {
  const { name, isOwn, isOneInProcess } = relocation.symbol;
  if (isOwn && (!isOneInProcess || IN_NODE_NAMESPACE.test(name))) relocation.bindToOwn();
  else if (unreachable.has(name)) relocation.cancel();
}
libnode.replaceFunctions(INITIALISERS, NO_OP);
libnode.forgetLibraries(unwanted);
writeFileSync(copy, libnode.bytes, { mode: 0o755 });
