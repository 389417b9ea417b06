// What a run changed, cut to a size that a session can keep.
import type { Diff, FileDiff } from "../protocol.ts";
import type { Server } from "../server.ts";
import { counted } from "../text.ts";

export type Changes = Pick<Diff, "files" | "omitted">;

export interface Bounds {
  files: number;
  /** Of all patches together. */
  characters: number;
}

/** Every receipt is saved in the session file, and drawn again at each resize. */
export const KEPT: Bounds = { files: 50, characters: 20_000 };
export const REVIEWED: Bounds = { files: 500, characters: 400_000 };

function cut(patch: string, length: number): string {
  if (patch.length <= length) return patch;
  const kept = patch.slice(0, patch.lastIndexOf("\n", length) + 1);
  return `${kept}# ${counted(patch.slice(kept.length).split("\n").length - 1, "more line")} not shown\n`;
}

/** Shares the room from the smallest patch up, so that a lockfile does not crowd out the rest. */
function fitted(files: FileDiff[], room: number): FileDiff[] {
  const patches = new Map<FileDiff, string>();
  let left = room;
  for (const file of files.toSorted((one, other) => one.patch.length - other.patch.length)) {
    const share = Math.floor(left / (files.length - patches.size));
    patches.set(file, cut(file.patch, share));
    left -= Math.min(share, file.patch.length);
  }
  return files.map((file) => ({ ...file, patch: patches.get(file) ?? "" }));
}

export async function changesOf(server: Server, id: string, bounds: Bounds): Promise<Changes> {
  const { files, omitted } = await server.diff(id, bounds.files);
  return { files: fitted(files, bounds.characters), omitted };
}
