// Reads and edits, in place, the dynamic linking tables of a 64-bit little-endian ELF library.

const [DT_NEEDED, DT_VERNEEDNUM] = [1, 0x6fffffff];
const SECTION = { allSymbols: 2, relocations: 4, dynamic: 6, symbols: 11, versionsNeeded: 0x6ffffffe };
const [STT_OBJECT, STT_FUNC] = [1, 2];
const STB_GNU_UNIQUE = 10;
/** By machine: the relocations that store a symbol's address, and the one that stores an offset's. */
const RELOCATIONS = {
  62: { toSymbol: [1, 6], relative: 8 }, // x86-64
  183: { toSymbol: [257, 1025], relative: 1027 }, // AArch64
};

const steps = ({ offset, size }, step) => Array.from({ length: size / step }, (_, index) => offset + index * step);

export class SharedLibrary {
  constructor(bytes) {
    this.bytes = bytes;
    this.sections = steps({ offset: this.#word(40), size: bytes.readUInt16LE(60) * 64 }, 64).map((at) => ({
      header: at,
      type: bytes.readUInt32LE(at + 4),
      offset: this.#word(at + 24),
      size: this.#word(at + 32),
      link: bytes.readUInt32LE(at + 40),
    }));
    this.symbols = this.#readSymbols(this.#section("symbols"));
  }

  #word = (at) => Number(this.bytes.readBigUInt64LE(at));
  #section = (name) => this.sections.find(({ type }) => type === SECTION[name]);
  #entries = (tag) => steps(this.#section("dynamic"), 16).filter((at) => this.#word(at) === tag);

  #string(offset, section = this.#section("symbols")) {
    const start = this.sections[section.link].offset + offset;
    return this.bytes.toString("latin1", start, this.bytes.indexOf(0, start));
  }

  #readSymbols(section) {
    const { bytes } = this;
    return steps(section, 24).map((at) => {
      const [binding, type] = [bytes[at + 4] >> 4, bytes[at + 4] & 0xf];
      const isDefined = bytes.readUInt16LE(at + 6) !== 0;
      return {
        name: this.#string(bytes.readUInt32LE(at), section),
        isDefined,
        // Not thread-local, or chosen at load time.
        isOwn: isDefined && [STT_OBJECT, STT_FUNC].includes(type),
        isOneInProcess: binding === STB_GNU_UNIQUE,
        address: bytes.readBigInt64LE(at + 8),
      };
    });
  }

  neededLibraries() {
    return this.#entries(DT_NEEDED).map((at) => this.#string(this.#word(at + 8)));
  }

  exportedNames() {
    return this.symbols.filter(({ isDefined }) => isDefined).map(({ name }) => name);
  }

  *addressRelocations() {
    const { bytes } = this;
    const { toSymbol, relative } = RELOCATIONS[bytes.readUInt16LE(18)];
    for (const at of steps(this.#section("relocations"), 24)) {
      if (!toSymbol.includes(bytes.readUInt32LE(at + 8))) continue;
      const symbol = this.symbols[bytes.readUInt32LE(at + 12)];
      const setKind = (kind) => bytes.writeBigUInt64LE(BigInt(kind), at + 8);
      const bindToOwn = () => {
        setKind(relative);
        bytes.writeBigInt64LE(symbol.address + bytes.readBigInt64LE(at + 16), at + 16);
      };
      yield { symbol, bindToOwn, cancel: () => setKind(0) };
    }
  }

  /** Wherever the library would store the address of one of these functions, it stores the substitute's. */
  replaceFunctions(names, substitute) {
    const symbols = this.#readSymbols(this.#section("allSymbols"));
    const addressOf = (wanted) => symbols.find(({ name }) => name === wanted).address;
    const replaced = new Set(names.map(addressOf));
    for (const at of steps(this.#section("relocations"), 24)) {
      if (replaced.has(this.bytes.readBigInt64LE(at + 16))) this.bytes.writeBigInt64LE(addressOf(substitute), at + 16);
    }
  }

  forgetLibraries(names) {
    const { offset, size } = this.#section("dynamic");
    for (const at of this.#entries(DT_NEEDED).reverse()) {
      if (names.includes(this.#string(this.#word(at + 8)))) this.bytes.copy(this.bytes, at, at + 16, offset + size);
    }
    this.#forgetVersions(names);
  }

  /** The versions that are needed form a chain, with a link for each library. */
  #forgetVersions(names) {
    const { bytes } = this;
    const { header, offset } = this.#section("versionsNeeded");
    const links = [offset];
    const toNext = () => bytes.readUInt32LE(links.at(-1) + 12);
    while (toNext() !== 0) links.push(links.at(-1) + toNext());
    const kept = links.filter((at) => !names.includes(this.#string(bytes.readUInt32LE(at + 4))));
    if (kept[0] !== offset) throw new Error("the first of the needed versions cannot be dropped");
    for (const [index, at] of kept.entries()) bytes.writeUInt32LE((kept[index + 1] ?? at) - at, at + 12);
    bytes.writeUInt32LE(kept.length, this.#entries(DT_VERNEEDNUM)[0] + 8);
    bytes.writeUInt32LE(kept.length, header + 44);
  }
}
