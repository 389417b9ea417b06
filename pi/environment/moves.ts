// Tells the model when its tools have moved, and offers the user the way back to where a session last worked.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NAME } from "../binary.ts";
import { ask, messageOf, oneLine, tell } from "../text.ts";
import type { Outcome } from "./child.ts";
import type { Hub } from "./hub.ts";
import {
  currentPlace,
  describePlace,
  isSamePlace,
  type Place,
  placeMessage,
  recordedPlace,
  THIS_MACHINE,
} from "./place.ts";
import type { Target } from "./selection.ts";

/** A fork lacks the entries after the point where it begins, which may be those that name the environment. */
const ACROSS_FORK = Symbol.for(`${NAME}.place`);
const kept = globalThis as { [ACROSS_FORK]?: Place };

export class Moves {
  readonly #pi: ExtensionAPI;
  readonly #hub: Hub;
  /** Where the model believes that its tools act. */
  #told = THIS_MACHINE;
  /** After a question about returning, the model is told where it is, whatever the answer. */
  #isReminderDue = false;

  /** `check` tests the connection, and says where tools act. */
  constructor(pi: ExtensionAPI, hub: Hub, check: (ctx: ExtensionContext) => Promise<Outcome>) {
    this.#pi = pi;
    this.#hub = hub;

    // Not awaited, since an RPC client cannot answer a dialog yet. Prompts and commands wait in the hub.
    const arrive = (ctx: ExtensionContext, former: Place) => {
      this.#offerReturn(ctx, former)
        .then(async (hasReturned) => {
          const outcome = hasReturned ? await check(ctx) : undefined;
          if (outcome && !hub.session.isOver) tell(ctx, outcome.text, outcome.ok ? "info" : "error");
        })
        .catch((error) => hub.session.isOver || tell(ctx, messageOf(error), "error"));
    };

    pi.on("session_start", ({ reason }, ctx) => {
      this.#told = recordedPlace(ctx);
      const parents = reason === "fork" && !this.#told.target ? kept[ACROSS_FORK] : undefined;
      if (reason !== "reload") arrive(ctx, parents ?? this.#told);
    });

    pi.on("session_tree", (_event, ctx) => {
      const left = this.#told;
      this.#told = recordedPlace(ctx);
      // The branch that was left has the same record, so the user has been asked already.
      if (!isSamePlace(left, this.#told)) arrive(ctx, this.#told);
    });

    pi.on("before_agent_start", async (_event, ctx) => {
      await hub.located(ctx);
      return { message: this.#takeNews() };
    });

    pi.on("session_shutdown", ({ reason }) => {
      kept[ACROSS_FORK] = reason === "fork" && hub.isRemote ? currentPlace(hub) : undefined;
    });
  }

  /** Call this after a selection. It starts no turn. */
  announce(): void {
    const message = this.#takeNews();
    if (message) this.#pi.sendMessage(message, { triggerTurn: false });
  }

  #takeNews() {
    const [former, place] = [this.#told, currentPlace(this.#hub)];
    if (!place || (isSamePlace(former, place) && !this.#isReminderDue)) return undefined;
    this.#told = place;
    this.#isReminderDue = false;
    const name = (each: Place) => (isSamePlace(each, THIS_MACHINE) ? "the user's machine" : describePlace(each));
    const content = isSamePlace(former, place)
      ? `Your tools act on ${name(place)}, as they did earlier in this conversation.`
      : `Your tools now act on ${name(place)}. Any earlier calls acted on ${name(former)}, so check what you rely on.`;
    return placeMessage(place, content);
  }

  /** Says whether the tools went back. */
  async #offerReturn(ctx: ExtensionContext, former: Place): Promise<boolean> {
    const hub = this.#hub;
    if (isSamePlace(former, THIS_MACHINE)) return false;
    return hub.selectIfChosen(ctx, async () => {
      const place = currentPlace(hub);
      if (!place || isSamePlace(former, place)) return undefined;
      this.#isReminderDue = true;
      const [there, here] = [former, place].map(describePlace);
      const news = `This session last worked on ${there}, but tools now act on ${here}.`;
      const { target } = former;
      if (target && ctx.hasUI && (await ask(ctx, `Return to ${there}?`, news, "Yes, return"))) {
        return { target, isLocal: false };
      }
      if (!hub.session.isOver) tell(ctx, target ? `${news} ${wayBack(target)}` : news, "warning");
      return undefined;
    });
  }
}

function wayBack({ sprite, container, image, "sprite-cwd": cwd }: Target): string {
  const words = image ? ["/docker", image] : ["/sprite use", sprite ?? container, cwd && JSON.stringify(cwd)];
  return oneLine(`To return, run ${words.filter(Boolean).join(" ")}.`);
}
