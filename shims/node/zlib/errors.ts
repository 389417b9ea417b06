import { nodeError } from "../../internal/errors.ts";
import { codes, constants } from "./constants.ts";

/** Mirrors `Failure` in `ops/zlib.rs`. */
export interface Failure {
  library: "zlib" | "brotli" | "brotli-encoder" | "zstd";
  errno: number;
  message: string;
}

/** What Node says of the failures that data or options can cause. */
const ZSTD_MESSAGES: Record<number, string> = {
  [constants.ZSTD_error_prefix_unknown]: "Unknown frame descriptor",
  [constants.ZSTD_error_version_unsupported]: "Version not supported",
  [constants.ZSTD_error_frameParameter_unsupported]: "Unsupported frame parameter",
  [constants.ZSTD_error_frameParameter_windowTooLarge]: "Frame requires too much memory for decoding",
  [constants.ZSTD_error_corruption_detected]: "Data corruption detected",
  [constants.ZSTD_error_checksum_wrong]: "Restored data doesn't match checksum",
  [constants.ZSTD_error_dictionary_corrupted]: "Dictionary is corrupted",
  [constants.ZSTD_error_dictionary_wrong]: "Dictionary mismatch",
  [constants.ZSTD_error_memory_allocation]: "Allocation error : not enough memory",
  [constants.ZSTD_error_dstSize_tooSmall]: "Destination buffer is too small",
  [constants.ZSTD_error_srcSize_wrong]: "Src size is incorrect",
};

function nameOf(errno: number, prefix: string): string | undefined {
  return Object.entries(constants).find(([name, value]) => value === errno && name.startsWith(prefix))?.[0];
}

function codeOf({ library, errno }: Failure): string {
  if (library === "zlib") return String(codes[errno]);
  if (library === "zstd") return nameOf(errno, "ZSTD_error_") ?? "ZSTD_error_GENERIC";
  if (library === "brotli-encoder") return "ERR_BROTLI_COMPRESSION_FAILED";
  return (nameOf(errno, "BROTLI_DECODER_ERROR") ?? "BROTLI_DECODER_ERROR").replace("BROTLI_DECODER", "ERR_");
}

export function failureError(failure: Failure): NodeJS.ErrnoException {
  const { errno, message } = failure;
  const code = codeOf(failure);
  return Object.assign(new Error(message || ZSTD_MESSAGES[errno] || `Zstandard failed: ${code}`), { errno, code });
}

export const tooLarge = (limit: number) =>
  nodeError(RangeError, "ERR_BUFFER_TOO_LARGE", `Cannot create a Buffer larger than ${limit} bytes`);

export const trailingJunk = () =>
  nodeError(
    TypeError,
    "ERR_TRAILING_JUNK_AFTER_STREAM_END",
    "Trailing junk found after the end of the compressed stream",
  );

export const closed = () => nodeError(Error, "ERR_INTERNAL_ASSERTION", "zlib binding closed");
