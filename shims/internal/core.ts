import { core } from "ext:core/mod.js";

export { core };

/** The worker's Rust ops. Each user states the signatures of those that it calls. */
export function bindOps<Ops>(): Ops {
  return core.ops as Ops;
}
