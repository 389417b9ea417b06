// Fetches the binary from a release, and verifies it.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { NAME, VERSION } from "./binary.ts";
import { isSecure } from "./releases.ts";
import { excerpt, messageOf } from "./text.ts";

const ARCHIVE = `${NAME}-${VERSION}-linux-${process.arch}.tar.gz`;
const CHECKSUMS = "SHA256SUMS";
const START_MS = 30_000;
const REASON_CHARACTERS = 300;

const run = promisify(execFile);

/** `fetch` keeps its reason in `cause`, and `execFile` in `stderr`. */
function reasonOf(error: unknown): string {
  const { cause, stderr } = error as { cause?: unknown; stderr?: string };
  return excerpt(stderr || messageOf(cause ?? error) || messageOf(error), REASON_CHARACTERS);
}

async function get(url: URL, signal: AbortSignal, progress?: (text: string) => void): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal });
    const isRedirectedSafely = isSecure(new URL(response.url));
    if (!response.ok || !isRedirectedSafely) {
      await response.body?.cancel();
      throw new Error(isRedirectedSafely ? `HTTP ${response.status}` : "it leads to an address without HTTPS");
    }
    const megabytes = (bytes: number) => Math.round(bytes / 2 ** 20);
    const total = Number(response.headers.get("content-length"));
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      size += chunk.length;
      progress?.(`${megabytes(size)}${total ? ` of ${megabytes(total)}` : ""} MB downloaded`);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`${reasonOf(error)}, for ${url}`);
  }
}

/** Gives the release's archive for this machine, once it has matched its checksum. */
export async function download(release: URL, signal: AbortSignal, progress: (text: string) => void): Promise<Buffer> {
  const lines = (await get(new URL(CHECKSUMS, release), signal)).toString().split("\n");
  const [expected] = lines.map((line) => line.trim().split(/ [ *]/)).find(([, name]) => name === ARCHIVE) ?? [];
  if (!expected) throw new Error(`the release's ${CHECKSUMS} does not list ${ARCHIVE}`);
  const archive = await get(new URL(ARCHIVE, release), signal, progress);
  if (createHash("sha256").update(archive).digest("hex") !== expected) {
    throw new Error(`${ARCHIVE} does not match its checksum`);
  }
  return archive;
}

/** Throws unless the binary starts here, and has the extension's version. */
export async function checkVersion(binary: string): Promise<void> {
  const { stdout } = await run(binary, ["--version"], { timeout: START_MS }).catch((error) => {
    throw new Error(`the binary does not start here: ${reasonOf(error)}`);
  });
  const found = excerpt(stdout, REASON_CHARACTERS);
  if (found !== `${NAME} ${VERSION}`) throw new Error(`the binary says that it is "${found}", and not ${VERSION}`);
}

/** Gives the binary, once it has been tried. */
export async function unpack(archive: Buffer, directory: string): Promise<string> {
  const tar = run("tar", ["-xzf", "-", "--strip-components=1", "--no-same-owner", "--no-same-permissions"], {
    cwd: directory,
  });
  // If tar stops reading, its exit says why.
  tar.child.stdin?.on("error", () => {}).end(archive);
  await tar.catch((error) => {
    throw new Error(`cannot unpack ${ARCHIVE}: ${reasonOf(error)}`);
  });
  const binary = join(directory, "bin", NAME);
  await checkVersion(binary);
  return binary;
}
