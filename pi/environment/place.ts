// Where tools act, as the session records it. A session file may come from anyone, so all of it is checked.
import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { excerpt, oneLine } from "../text.ts";
import type { Hub } from "./hub.ts";
import { flagsOf, namesEnvironment, type Target } from "./selection.ts";

const MESSAGE_TYPE = "run-code-place";
const FORMAT_VERSION = 1;
const MAX_CHARACTERS = 300;
const KINDS = { sprite: "the Sprite", container: "the Docker container", image: "the project's container of" };

export interface Place {
  description: string;
  /** What selects it again. This machine has none, nor has a container that only the config describes. */
  target?: Target;
}

export const THIS_MACHINE: Place = { description: "this machine" };

export function isSamePlace(one: Place, other: Place): boolean {
  if (!one.target || !other.target) return one.description === other.description;
  return isDeepStrictEqual(flagsOf(one.target).sort(), flagsOf(other.target).sort());
}

/** Prefers the target's words to the stored ones, so that a yes selects what the user has read. */
export function describePlace({ description, target }: Place): string {
  const [kind, words] = Object.entries(KINDS).find(([kind]) => target && kind in target) ?? [];
  if (!target || !kind) return oneLine(excerpt(description, MAX_CHARACTERS));
  const cwd = target["sprite-cwd"];
  return oneLine(`${words} ${target[kind as keyof Target]}${cwd ? ` (in ${cwd})` : ""}`);
}

/** Gives nothing while a configured environment is unknown because its config is refused. Tools fail meanwhile. */
export function currentPlace({ isRemote, selection, status, description }: Hub): Place | undefined {
  if (!isRemote) return THIS_MACHINE;
  if (namesEnvironment(selection.target)) return { description, target: checkedTarget(selection.target) };
  if (!status?.environment) return undefined;
  const kind = status.backend === "docker" ? "container" : "sprite";
  return { description, target: checkedTarget({ ...selection.target, [kind]: status.environment.name }) };
}

/** The record is part of what the model is told, so that no fork or branch has one without the other. */
export function placeMessage(place: Place, content: string) {
  return { customType: MESSAGE_TYPE, content, display: false, details: { version: FORMAT_VERSION, ...place } };
}

/** Gives the place that the model was last told of on this branch. */
export function recordedPlace(ctx: ExtensionContext): Place {
  const entries = ctx.sessionManager.getBranch();
  const record = entries.findLast((entry) => entry.type === "custom_message" && entry.customType === MESSAGE_TYPE);
  if (record?.type !== "custom_message") return placeInSystemPrompt(entries);
  const { version, description, target } = fieldsOf(record.details);
  if (version !== FORMAT_VERSION || typeof description !== "string") return { description: "an unknown place" };
  return { description, target: checkedTarget(target) };
}

/** Sessions of version 0.1.0 have no record, but Pi has kept their system prompt. */
function placeInSystemPrompt(entries: SessionEntry[]): Place {
  const sections = entries.map((entry) =>
    entry.type === "message" && entry.message.role === "system" ? entry.message.sections?.environment : undefined,
  );
  const section = String(sections.findLast((each) => each !== undefined));
  const [, description] = /run_code act on (.{1,300}?), not on the user's machine/.exec(section) ?? [];
  return description ? { description } : THIS_MACHINE;
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? { ...value } : {};
}

/** Keeps only the keys that select, since each becomes a flag of the binary. */
function checkedTarget(value: unknown): Target | undefined {
  const fields = fieldsOf(value);
  const kinds = Object.keys(KINDS).filter((kind) => fields[kind]);
  const kept = [...kinds, ...(fields["sprite-cwd"] ? ["sprite-cwd"] : [])].map((key) => [key, fields[key]]);
  const isSound = kept.every(([, text]) => typeof text === "string" && text.length <= MAX_CHARACTERS);
  return kinds.length === 1 && isSound ? Object.fromEntries(kept) : undefined;
}
