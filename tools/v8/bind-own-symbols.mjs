// Binds a shared library's references to its own symbols ahead of time, as `ld -Bsymbolic` would have.
// Otherwise the loader looks up thousands of libnode's by name, at every start.
// Usage: node bind-own-symbols.mjs LIBRARY
import { readFileSync, renameSync, writeFileSync } from "node:fs";

/** By ELF machine: the relocations that store a symbol's address, and the one that stores an offset's. */
const RELOCATIONS = {
  62: { toSymbol: [1, 6], relative: 8 }, // x86-64
  183: { toSymbol: [257, 1025], relative: 1027 }, // AArch64
};
const [SHT_RELA, SHT_DYNSYM] = [4, 11];
const [STT_OBJECT, STT_FUNC] = [1, 2];
const STB_GNU_UNIQUE = 10;
const SECTION_HEADER_BYTES = 64;
/** Of a symbol, and of a relocation. */
const ENTRY_BYTES = 24;

const [library] = process.argv.slice(2);
const elf = readFileSync(library);
const word = (at) => Number(elf.readBigUInt64LE(at));

function section(type) {
  const headers = Array.from({ length: elf.readUInt16LE(60) }, (_, index) => word(40) + index * SECTION_HEADER_BYTES);
  const header = headers.find((at) => elf.readUInt32LE(at + 4) === type);
  return { start: word(header + 24), end: word(header + 24) + word(header + 32) };
}

/** Not so for a symbol that is imported, thread-local, chosen at load time, or one in the whole process. */
function isOwn(symbol) {
  const [binding, type] = [elf[symbol + 4] >> 4, elf[symbol + 4] & 0xf];
  return elf.readUInt16LE(symbol + 6) !== 0 && [STT_OBJECT, STT_FUNC].includes(type) && binding !== STB_GNU_UNIQUE;
}

const { toSymbol, relative } = RELOCATIONS[elf.readUInt16LE(18)] ?? { toSymbol: [] };
const [symbols, relocations] = [section(SHT_DYNSYM), section(SHT_RELA)];
for (let at = relocations.start; at < relocations.end; at += ENTRY_BYTES) {
  const symbol = symbols.start + elf.readUInt32LE(at + 12) * ENTRY_BYTES;
  if (!toSymbol.includes(elf.readUInt32LE(at + 8)) || !isOwn(symbol)) continue;
  elf.writeBigUInt64LE(BigInt(relative), at + 8);
  elf.writeBigInt64LE(elf.readBigInt64LE(symbol + 8) + elf.readBigInt64LE(at + 16), at + 16);
}

// A new file: the old one is a hard link into micromamba's cache.
writeFileSync(`${library}.partial`, elf, { mode: 0o755 });
renameSync(`${library}.partial`, library);
