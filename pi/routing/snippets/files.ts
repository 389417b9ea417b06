// Runs as a snippet, where `fs` is the environment's.
import { execFileSync } from "node:child_process";
import { mkdir, open, readdir, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname } from "node:path";

export async function directories() {
  // The first two are known without asking, and so do not show that the environment answers.
  await stat("/");
  return { cwd: process.cwd(), home: homedir() };
}

export async function read({ path, position, length }: { path: string; position: number; length: number }) {
  const found = await stat(path);
  // A device or a pipe may never end.
  if (!found.isFile()) throw new Error(`${path} is ${found.isDirectory() ? "a directory" : "not a regular file"}`);
  const file = await open(path);
  const bytes = Buffer.allocUnsafe(length);
  let filled = 0;
  // Files in /proc claim to be empty.
  while (filled < length && (found.size === 0 || position + filled < found.size)) {
    const { bytesRead } = await file.read(bytes, filled, length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  await file.close();
  return { base64: bytes.toString("base64", 0, filled), size: found.size };
}

export async function write({ path, base64 }: { path: string; base64: string }) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, Buffer.from(base64, "base64"));
  return null;
}

/** One command for all of them, since each `stat` is a round trip. */
function linksToDirectories(cwd: string): string[] {
  const script = `for name in * .*; do if [ -L "$name" ] && [ -d "$name" ]; then printf '%s/' "$name"; fi; done`;
  return execFileSync("sh", ["-c", script], { cwd, encoding: "utf8", maxBuffer: Infinity }).split("/");
}

export async function list({ path }: { path: string }): Promise<[name: string, isDirectory: boolean][]> {
  const entries = await readdir(path, { withFileTypes: true });
  const linked = new Set(entries.some((entry) => entry.isSymbolicLink()) ? linksToDirectories(path) : []);
  return entries.map((entry) => [entry.name, entry.isDirectory() || linked.has(entry.name)]);
}
