// Pi's seven tools, each acting on the environment while one is selected, and otherwise as Pi's own does.
import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import {
  type AgentToolResult,
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type GrepToolInput,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { Hub } from "../environment/hub.ts";
import { messageOf } from "../text.ts";
import { type HostFiles, isBeneath } from "./host-files.ts";
import { type Access, bashOperations, fileOperations, findOperations, grep, lsOperations } from "./operations.ts";
import type { Directories, Remote } from "./remote.ts";

export const ROUTED = ["read", "write", "edit", "bash", "grep", "find", "ls"];

export interface Router {
  pi: ExtensionAPI;
  hub: Hub;
  remote: Remote;
  hostFiles: HostFiles;
}

/** Resolves a path as Pi does, but with the environment's directories. */
function resolveIn({ cwd, home }: Directories, given: string): string {
  const path = given.replace(/^@/, "").replace(/^~(?=\/|$)/, () => home);
  return resolve(cwd, path.startsWith("file://") ? fileURLToPath(path) : path).toWellFormed();
}

/** Pi looks up the path that it is given on this machine. Beneath /dev/null it finds nothing, and still locks by name. */
function aliasOf(path: string): string {
  return `/dev/null/${createHash("sha256").update(path).digest("hex")}`;
}

async function unaliased<D>(alias: string, given: string, work: Promise<AgentToolResult<D>>) {
  try {
    const inJson = JSON.stringify(given).slice(1, -1);
    return JSON.parse(JSON.stringify(await work).replaceAll(alias, () => inJson)) as AgentToolResult<D>;
  } catch (error) {
    throw new Error(messageOf(error).replaceAll(alias, () => given));
  }
}

/** Takes over the tools in `names`. Pi cannot unregister them, so they must also serve after `/sprite local`. */
export function registerRoutedTools({ pi, hub, remote, hostFiles }: Router, cwd: string, names: string[]): void {
  const settings = pi.getSettings();
  const autoResizeImages = settings.images?.autoResize;
  const commandPrefix = settings.shellCommandPrefix;
  const shellPath = settings.shellPath?.replace(/^~(?=\/)/, homedir);

  type Execute<P extends TSchema, D> = ToolDefinition<P, D>["execute"];

  function route<P extends TSchema, D, S>(local: ToolDefinition<P, D, S>, routed: Execute<P, D>): void {
    if (!names.includes(local.name)) return;
    const execute: Execute<P, D> = (...call) => (hub.isRemote ? routed(...call) : local.execute(...call));
    pi.registerTool({ ...local, execute, defaultActive: false });
  }

  /** Runs the tool that `build` gives on an alias of the call's `path`. */
  function onPath<P extends TSchema, D>(
    build: (access: Access, alias: string) => { execute: Execute<P, D> } | Promise<{ execute: Execute<P, D> }>,
  ): Execute<P, D> {
    return async (id, params, signal, onUpdate, ctx) => {
      const given = (params as { path?: string }).path || ".";
      const path = resolveIn(await remote.directories(ctx, signal), given);
      const alias = aliasOf(path);
      const tool = await build({ remote, ctx, signal, path }, alias);
      const aliased = Object.assign({}, params, { path: alias });
      return unaliased(alias, given, tool.execute(id, aliased, signal, onUpdate, ctx));
    };
  }

  const read = createReadToolDefinition(cwd, { autoResizeImages });
  const readRemote: typeof read.execute = onPath((access) =>
    createReadToolDefinition(cwd, { autoResizeImages, operations: fileOperations(access) }),
  );
  route(read, async (id, params, signal, onUpdate, ctx) => {
    const path = resolve("/", params.path);
    const isOnHost =
      params.path.startsWith("/") && hostFiles.has(path) && !isBeneath(path, (await remote.directories(ctx)).cwd);
    if (isOnHost) return read.execute(id, { ...params, path }, signal, onUpdate, ctx);
    return readRemote(id, params, signal, onUpdate, ctx);
  });

  route(
    createWriteToolDefinition(cwd),
    onPath((access) => createWriteToolDefinition(cwd, { operations: fileOperations(access) })),
  );

  const edit = createEditToolDefinition(cwd);
  // Once the arguments are complete, Pi previews the edit on this machine's file.
  const preview = edit.renderCall;
  const renderCall: typeof preview =
    preview &&
    ((args, theme, context) => preview(args, theme, hub.isRemote ? { ...context, argsComplete: false } : context));
  route(
    { ...edit, renderCall },
    onPath((access) => createEditToolDefinition(cwd, { operations: fileOperations(access) })),
  );

  route(
    createLsToolDefinition(cwd),
    onPath(async (access, alias) => createLsToolDefinition(cwd, { operations: await lsOperations(access, alias) })),
  );

  route(
    createFindToolDefinition(cwd),
    onPath((access) => createFindToolDefinition(cwd, { operations: findOperations(access) })),
  );

  route(
    createGrepToolDefinition(cwd),
    onPath((access) => ({ execute: (_id, params) => grep(access, params as GrepToolInput) })),
  );

  route(createBashToolDefinition(cwd, { commandPrefix, shellPath }), (id, params, signal, onUpdate, ctx) => {
    const operations = bashOperations(remote, ctx, hub.status?.backend === "sprite");
    return createBashToolDefinition(cwd, { commandPrefix, operations }).execute(id, params, signal, onUpdate, ctx);
  });
}
