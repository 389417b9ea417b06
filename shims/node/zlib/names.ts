import { constants } from "./constants.ts";

export const CLASS_MODES = {
  Deflate: constants.DEFLATE,
  Inflate: constants.INFLATE,
  Gzip: constants.GZIP,
  Gunzip: constants.GUNZIP,
  DeflateRaw: constants.DEFLATERAW,
  InflateRaw: constants.INFLATERAW,
  Unzip: constants.UNZIP,
  BrotliCompress: constants.BROTLI_ENCODE,
  BrotliDecompress: constants.BROTLI_DECODE,
  ZstdCompress: constants.ZSTD_COMPRESS,
  ZstdDecompress: constants.ZSTD_DECOMPRESS,
};

/** What node:zlib exports for each class. */
export function namesFor(name: string) {
  const verb = name[0].toLowerCase() + name.slice(1);
  return { class: name, factory: `create${name}`, later: verb, now: `${verb}Sync` };
}
