// Selecting an environment, and sending Pi's own tools there.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Outcome } from "../environment/child.ts";
import type { Invocation } from "../environment/commands.ts";
import { addJobs } from "../environment/jobs.ts";
import { joinHub } from "../environment/join.ts";
import { Moves } from "../environment/moves.ts";
import type { Named, Selection } from "../environment/selection.ts";
import { route } from "../routing/route.ts";
import { messageOf } from "../text.ts";

interface Subcommand {
  usage: string;
  words: [least: number, most: number];
  /** Given one, it also is a command of its own. */
  shortcut?: string;
  run(invocation: Invocation, words: string[]): Promise<Outcome>;
}

export default async function sprite(pi: ExtensionAPI): Promise<void> {
  const hub = await joinHub(pi);
  const remote = route(pi, hub);
  const moves = new Moves(pi, hub, whereabouts);
  addJobs(pi, hub);

  pi.registerFlag("sprite", { type: "string", description: "Make Pi's tools act on this Sprite" });
  pi.registerFlag("sprite-cwd", { type: "string", description: "The working directory in the Sprite" });
  pi.registerFlag("sprite-local", { type: "boolean", description: "Keep Pi's tools on this machine" });
  hub.initialSelection = () => {
    const [sprite, cwd] = ["sprite", "sprite-cwd"].map((name) => pi.getFlag(name) as string | undefined);
    return { target: { sprite, "sprite-cwd": cwd }, isLocal: pi.getFlag("sprite-local") === true };
  };

  async function whereabouts(ctx: ExtensionContext): Promise<Outcome> {
    const where = `Tools act on ${hub.description}`;
    if (!hub.isRemote) {
      return { ok: true, text: hub.targetName ? `${where}, and /sprite commands on ${hub.targetName}.` : `${where}.` };
    }
    return remote.directories(ctx).then(
      ({ cwd }) => ({ ok: true, text: `${where}. The working directory is ${cwd}.` }),
      (error) => ({ ok: false, text: `${where}, and fail until it answers.\n${messageOf(error)}` }),
    );
  }

  async function select(ctx: ExtensionContext, selection: Selection): Promise<Outcome> {
    await hub.select(ctx, selection);
    if (!hub.session.isOver) moves.announce();
    return whereabouts(ctx);
  }

  const goLocal = (ctx: ExtensionContext) => select(ctx, { target: hub.selection.target, isLocal: true });

  /** With no `cwd`, it is the default, and not that of the selection before. */
  function selectionOf({ backend, name }: Named, cwd: string | undefined): Selection {
    if (backend === "docker") return { target: { container: name, "sprite-cwd": cwd }, isLocal: false };
    return {
      target: { sprite: name, "sprite-cwd": cwd ?? hub.initialSelection().target["sprite-cwd"] },
      isLocal: false,
    };
  }

  /** Selects what a `get` or `create` gave. */
  async function adopt(ctx: ExtensionContext, { ok, text, backend, name }: Outcome, cwd?: string): Promise<Outcome> {
    if (!ok || !backend || !name) return { ok: false, text: `${text}\nTools still act on ${hub.description}.` };
    return select(ctx, selectionOf({ backend, name }, cwd));
  }

  const subcommands: Record<string, Subcommand> = {
    status: {
      usage: "",
      words: [0, 0],
      async run({ ctx }) {
        await (ctx.isIdle() ? hub.locate(ctx) : hub.located(ctx));
        remote.forgetDirectories();
        return whereabouts(ctx);
      },
    },
    list: { usage: "", words: [0, 0], run: ({ env }) => env("list") },
    use: {
      usage: "<name> [cwd]",
      words: [1, 2],
      shortcut: "Make Pi's tools act on an environment",
      run: async ({ ctx, env }, [name, cwd]) => adopt(ctx, await env("get", "--", name), cwd),
    },
    new: {
      usage: "<name>",
      words: [1, 1],
      shortcut: "Create an environment, and make Pi's tools act on it",
      run: async ({ ctx, env }, [name]) => adopt(ctx, await env("create", "--", name)),
    },
    local: {
      usage: "",
      words: [0, 0],
      shortcut: "Make Pi's tools act on this machine",
      run: ({ ctx }) => goLocal(ctx),
    },
    sessions: {
      usage: "[kill <id>]",
      words: [0, 2],
      run({ env, shared }, words) {
        const work = env("sessions", ".", "--", ...words);
        return words.length > 0 ? shared(work) : work;
      },
    },
    proxy: {
      usage: "<remote-port> [local-port]",
      words: [1, 2],
      shortcut: "Reach a port of the environment on loopback, for this session",
      run: ({ env }, ports) => env("proxy", ".", "--", ...ports),
    },
    stop: {
      usage: "<name>",
      words: [1, 1],
      async run({ ctx, env, shared }, [name]) {
        const outcome = await shared(env("stop", "--", name));
        if (!outcome.ok || !hub.isRemote || !hub.targetName || ![".", hub.targetName].includes(name)) return outcome;
        hub.showTrouble(ctx, "stopped");
        return { ok: true, text: `${outcome.text}\nTools fail until /sprite use ${hub.targetName} starts it again.` };
      },
    },
    destroy: {
      usage: "<name>",
      words: [1, 1],
      shortcut: "Destroy an environment",
      async run({ ctx, env, shared }, [name]) {
        const outcome = await shared(env("destroy", "--", name));
        if (!outcome.ok) return outcome;
        hub.workflows.undoIds.delete(outcome.name);
        if (!hub.isRemote || outcome.name !== hub.targetName) return outcome;
        hub.showTrouble(ctx, "destroyed");
        return { ok: true, text: `${outcome.text}\nTools fail until you select another, or run /sprite local.` };
      },
    },
  };

  const names = Object.keys(subcommands);
  hub.commands.add(pi, {
    name: "sprite",
    summary: "Select and manage environments",
    usage: `[${names.map((name) => `${name} ${subcommands[name].usage}`.trim()).join(" | ")}]`,
    subcommands: names,
    run(invocation) {
      const [name = "status", ...words] = invocation.words();
      if (!names.includes(name)) invocation.misused();
      const [least, most] = subcommands[name].words;
      if (words.length < least || words.length > most) invocation.misused();
      return subcommands[name].run(invocation, words);
    },
  });

  for (const [name, { shortcut, usage, words, run }] of Object.entries(subcommands)) {
    if (!shortcut) continue;
    const command = { name: `sprite-${name}`, summary: shortcut, usage };
    hub.commands.add(pi, { ...command, run: (invocation) => run(invocation, invocation.words(...words)) });
  }

  hub.commands.add(pi, {
    name: "docker",
    summary: "Make Pi's tools act on a container that has the project mounted",
    usage: "<image>",
    run: ({ ctx, words }) => select(ctx, { target: { image: words(1, 1)[0] }, isLocal: false }),
  });

  hub.tools.add(pi, {
    name: "sprite_manage",
    // So that the calls beside it see one selection or the other.
    executionMode: "sequential",
    async finish(outcome, { input, ctx }) {
      if (!outcome.ok || outcome.select === undefined) return outcome;
      if (outcome.select === null) return goLocal(ctx);
      const { cwd } = input as { cwd?: string };
      return select(ctx, { ...selectionOf(outcome.select, cwd), isModelsOwn: !hub.isUsersChoice });
    },
  });
}
