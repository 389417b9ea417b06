// zx requires this module as it loads, which must not evaluate it into the snapshot.
import type * as NodeHttps from "node:https";
import { defineLazyFrom } from "../http/lazy.ts";

const load = (): typeof import("./api.ts").default => require("./api.ts").default;

const names = ["Agent", "globalAgent", "Server", "createServer", "get", "request"] as const;

export default defineLazyFrom({}, load, [...names]) satisfies Record<keyof typeof NodeHttps, unknown>;
