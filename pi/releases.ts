// Where the releases are of the repository that this extension was installed from.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT, VERSION } from "./binary.ts";

const LOOPBACK = ["127.0.0.1", "[::1]", "localhost"];
const RELEASED_CPUS = ["x64", "arm64"];

/** The checksums come the same way as the archive, so that way must be one that nobody can tamper with. */
export function isSecure({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || (protocol === "http:" && LOOPBACK.includes(hostname));
}

/** A clone's origin, or else the repository that a published package names. */
function repository(): string {
  // Naming the directory keeps git from taking that of a project in which the extension lies.
  const ask = ["--git-dir", join(PACKAGE_ROOT, ".git"), "config", "--local", "remote.origin.url"];
  const origin = spawnSync("git", ask, { encoding: "utf8" }).stdout?.trim();
  const manifest: { repository?: { url?: string } } = JSON.parse(
    readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"),
  );
  return origin || (manifest.repository?.url ?? "");
}

/** Gives the directory of this version's files, unless the address is of a kind that has no releases. */
function releaseOf(address: string): URL | undefined {
  const url = URL.parse(address.replace(/^git\+/, "").replace(/^([^/:]+):(?!\/\/)\/?/, "ssh://$1/"));
  if (!url) return undefined;
  // Neither a login in the address nor the port of SSH carries over.
  const site = url.protocol === "ssh:" ? `https://${url.hostname}` : `${url.protocol}//${url.host}`;
  const release = URL.parse(`${site}${url.pathname.replace(/(\.git)?\/*$/, "")}/releases/download/v${VERSION}/`);
  return release && isSecure(release) ? release : undefined;
}

/** Gives the release that may be fetched here, if there can be one. */
export function findRelease(): URL | undefined {
  if (process.platform !== "linux" || !RELEASED_CPUS.includes(process.arch)) return undefined;
  const release = releaseOf(repository());
  const isOffline = /^(1|true|yes)$/i.test(process.env.PI_OFFLINE ?? "");
  return release && (!isOffline || LOOPBACK.includes(release.hostname)) ? release : undefined;
}
