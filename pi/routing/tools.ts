// Pi's seven tools. Each acts in the sandbox while tools are routed, and otherwise as Pi's own does.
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
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type Static, type TSchema, Type } from "typebox";
import type { Hub } from "../environment/hub.ts";
import { rememberRuns } from "../history/prompts.ts";
import type { Wish } from "../protocol.ts";
import { messageOf } from "../text.ts";
import { wishParameters } from "../wish.ts";
import { Call } from "./call.ts";
import { editOperations, lsOperations, readInSandbox, readOperations, writeOperations } from "./files.ts";
import { findOperations } from "./find.ts";
import { grep } from "./grep.ts";
import { isBeneath, withTemporaryFiles } from "./host-files.ts";
import { aliased, unaliased, withoutAlias } from "./paths.ts";
import { bashOperations } from "./shell.ts";

export const ROUTED = ["read", "write", "edit", "bash", "grep", "find", "ls"];

type Executable<P extends TSchema, D> = Pick<ToolDefinition<P, D>, "execute">;
/** Makes the tool that serves one call. */
type Build<P extends TSchema, D> = (call: Call, params: Static<P>) => Executable<P, D>;

function withNotes<D>(result: AgentToolResult<D>, notes: string): AgentToolResult<D> {
  const [first, ...rest] = result.content;
  if (!notes || first?.type !== "text") return result;
  return { ...result, content: [{ ...first, text: first.text.trimEnd() + notes }, ...rest] };
}

/** Resolves a path as Pi does. */
function absolute(cwd: string, path: string): string {
  return resolve(cwd, path.startsWith("file://") ? fileURLToPath(path) : path.replace(/^~(?=\/|$)/, homedir));
}

export function routedTools(pi: ExtensionAPI, hub: Hub, cwd: string): ToolDefinition[] {
  const { router } = hub;
  const settings = pi.getSettings();
  const autoResizeImages = settings.images?.autoResize;
  const commandPrefix = settings.shellCommandPrefix;
  const shellPath = settings.shellPath?.replace(/^~(?=\/)/, homedir);

  function routed<P extends TSchema, D, S>(own: ToolDefinition<P, D, S>, build: Build<P, D>): ToolDefinition {
    const execute: typeof own.execute = async (id, params, signal, onUpdate, ctx) => {
      if (!router.isOn) return own.execute(id, params, signal, onUpdate, ctx);
      const call = new Call(hub, ctx, signal);
      try {
        const working = build(call, params).execute(id, params, signal, onUpdate, ctx);
        return withNotes(await working.finally(() => call.end()), call.notes);
      } catch (error) {
        throw new Error(messageOf(error) + call.notes);
      } finally {
        if (!hub.session.isOver) rememberRuns(pi, call.runs);
      }
    };
    return { ...own, execute } as ToolDefinition;
  }

  /** In an environment, this runs the tool on an alias of the call's `path`. */
  function onPath<P extends TSchema, D>(tool: Executable<P, D>): Executable<P, D> {
    if (!hub.isRemote) return tool;
    return {
      async execute(id, params, signal, onUpdate, ctx) {
        const alias = aliased(await router.directories(ctx, signal), (params as { path?: string }).path || ".");
        const there = Object.create(ctx, { cwd: { value: alias.cwd } });
        return withoutAlias(tool.execute(id, Object.assign({}, params, { path: alias.path }), signal, onUpdate, there));
      },
    };
  }

  const read = routed(createReadToolDefinition(cwd, { autoResizeImages }), (call) =>
    onPath({
      execute(id, params, signal, onUpdate, ctx) {
        // A skill in the project is the sandbox's to show or hide.
        const project = hub.isRemote ? unaliased(ctx.cwd) : (hub.status?.project ?? ctx.cwd);
        const operations = readOperations(async (path) => {
          const { deniedReads } = (await call.prepare()).status;
          const onHost = !isBeneath(path, project) && (await router.hostFiles.open(path, deniedReads));
          return onHost || readInSandbox(call, path);
        });
        return createReadToolDefinition(cwd, { autoResizeImages, operations }).execute(
          id,
          params,
          signal,
          onUpdate,
          ctx,
        );
      },
    }),
  );

  const write = routed(createWriteToolDefinition(cwd), (call, { path }) =>
    onPath(createWriteToolDefinition(cwd, { operations: writeOperations(call, `write ${path}`) })),
  );

  const ownEdit = createEditToolDefinition(cwd);
  // Once the arguments are complete, Pi previews the edit on this machine's file, whatever the policy says of it.
  const preview = ownEdit.renderCall;
  const renderCall: typeof preview =
    preview &&
    ((args, theme, context) => preview(args, theme, router.isOn ? { ...context, argsComplete: false } : context));
  const edit = routed({ ...ownEdit, renderCall }, (call, { path }) =>
    onPath(createEditToolDefinition(cwd, { operations: editOperations(call, `edit ${path}`) })),
  );

  const ls = routed(createLsToolDefinition(cwd), (call) =>
    onPath(createLsToolDefinition(cwd, { operations: lsOperations(call) })),
  );

  const find = routed(createFindToolDefinition(cwd), (call) =>
    onPath(createFindToolDefinition(cwd, { operations: findOperations(call) })),
  );

  const search = routed(createGrepToolDefinition(cwd), (call) =>
    onPath({
      async execute(_id, params, _signal, _onUpdate, ctx) {
        return grep(call, await withTemporaryFiles(call, unaliased(absolute(ctx.cwd, params.path || "."))), params);
      },
    }),
  );

  const ownBash = createBashToolDefinition(cwd, { commandPrefix, shellPath });
  const bash = routed(ownBash, (call, params) => {
    const { command, allow, reason }: typeof params & Wish = params;
    const operations = bashOperations(hub, call, { shellPath, allow, reason, label: command });
    return createBashToolDefinition(cwd, { commandPrefix, operations });
  });
  if (router.isOn) bash.parameters = Type.Object({ ...ownBash.parameters.properties, ...wishParameters });

  return [read, write, edit, bash, search, find, ls];
}
