// Gets the binary in the background: from a release, or else by building it.
import { copyFile, mkdir, mkdtemp, readlink, rename, rm, symlink } from "node:fs/promises";
import { join, relative } from "node:path";
import { buildDirectory, NAME, PLATFORM_PACKAGE } from "./binary.ts";
import { readChoices, rememberChoices } from "./choices.ts";
import { canCompile, compile } from "./compile.ts";
import { checkVersion, download, unpack } from "./download.ts";
import { findRelease } from "./releases.ts";
import { messageOf, printable } from "./text.ts";

export interface BuildWatcher {
  progress(text: string): void;
  finished(failure: string | undefined): void;
}

/** Puts the file that `make` writes in the binary's place, and removes the release that was there. */
async function replaceBinary(make: (draft: string) => Promise<void>): Promise<void> {
  const binary = join(buildDirectory(), NAME);
  const [oldRelease] = /^release-\w+/.exec(await readlink(binary).catch(() => "")) ?? [];
  const draft = `${binary}.${process.pid}`;
  await rm(draft, { force: true });
  await make(draft);
  // By renaming, since the old binary may be running.
  await rename(draft, binary);
  if (oldRelease) await rm(join(buildDirectory(), oldRelease), { recursive: true, force: true });
}

function hasThisVersion(): Promise<boolean> {
  return checkVersion(join(buildDirectory(), NAME)).then(
    () => true,
    () => false,
  );
}

class Build {
  /** The current session. A build goes on through `/new` and `/fork`. */
  watcher: BuildWatcher | undefined;
  /** This is set while a download or a build runs. */
  progress: string | undefined;
  #controller: AbortController | undefined;

  get isPossible(): boolean {
    return canCompile() || findRelease() !== undefined;
  }

  /** Why there is no binary, and what to do. */
  get advice(): string {
    if (process.platform !== "linux") return `${NAME} runs only on Linux, so use the other tools.`;
    if (this.progress) return `the ${NAME} binary is on its way (${this.progress}). Use the other tools meanwhile.`;
    const remedy = this.isPossible ? "get it with /run-code build" : `install the package ${PLATFORM_PACKAGE}`;
    return `the ${NAME} binary is missing. The user can ${remedy}, put it on the PATH, or name it in PI_RUN_CODE_BIN. Use the other tools meanwhile.`;
  }

  start(): void {
    if (this.progress) return;
    this.#report("starting");
    this.#controller = new AbortController();
    const finish = (failure?: string) => {
      this.progress = this.#controller = undefined;
      this.watcher?.finished(failure);
    };
    this.#run(this.#controller.signal).then(
      () => finish(),
      (error) => finish(messageOf(error)),
    );
  }

  stop(): void {
    this.#controller?.abort();
  }

  #report(progress: string): void {
    if (progress === this.progress) return;
    this.progress = progress;
    this.watcher?.progress(printable(progress));
  }

  async #run(signal: AbortSignal): Promise<void> {
    if (readChoices().declinedBinary) rememberChoices({ declinedBinary: false });
    await mkdir(buildDirectory(), { recursive: true });
    const release = findRelease();
    // Whoever has this version already, and asks again, wants the checkout's own code.
    if (!release || (canCompile() && (await hasThisVersion()))) return this.#compile(signal, "");
    try {
      await this.#download(release, signal);
    } catch (error) {
      const why = `The download failed: ${messageOf(error)}`;
      if (!canCompile()) throw new Error(`${why}\nRun /run-code build to try again, or install ${PLATFORM_PACKAGE}.`);
      await this.#compile(signal, `. ${why}`).catch((error) => {
        throw new Error(`${why}\nSo did the build: ${messageOf(error)}`);
      });
    }
  }

  async #download(release: URL, signal: AbortSignal): Promise<void> {
    const archive = await download(release, signal, (text) => this.#report(text));
    const directory = await mkdtemp(join(buildDirectory(), "release-"));
    const binary = await unpack(archive, directory).catch(async (error) => {
      await rm(directory, { recursive: true, force: true });
      throw error;
    });
    // A link, since the binary may need the libraries beside it.
    await replaceBinary((draft) => symlink(relative(buildDirectory(), binary), draft));
  }

  async #compile(signal: AbortSignal, remark: string): Promise<void> {
    this.#report(`compiling${remark}`);
    const built = await compile(signal, (text) => this.#report(text + remark));
    await replaceBinary((draft) => copyFile(built, draft));
  }
}

export const build = new Build();
