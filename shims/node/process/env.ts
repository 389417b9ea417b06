import { bindOps } from "../../internal/core.ts";
import { hiddenProxy } from "../../internal/hidden-proxy.ts";
import { explainMissingVariable } from "../../runtime/walls.ts";

const ops = bindOps<{ op_set_time_zone(zone: string): void }>();

const variables: Record<string, string> = {};

function assign(name: string | symbol, value: unknown): true {
  variables[`${name as string}`] = `${value}`;
  if (name === "TZ") ops.op_set_time_zone(variables.TZ);
  return true;
}

/** Turns what is assigned into a string, as Node does. */
export const env: NodeJS.ProcessEnv = hiddenProxy(variables, {
  get(_, name) {
    const value = Reflect.get(variables, name);
    if (value === undefined && typeof name === "string") explainMissingVariable(name);
    return value;
  },
  set: (_, name, value) => assign(name, value),
  defineProperty: (_, name, { value }) => assign(name, value),
  deleteProperty(_, name) {
    if (name === "TZ") ops.op_set_time_zone("");
    return Reflect.deleteProperty(variables, name);
  },
});

export function fillEnvironment(entries: [string, string][]): void {
  for (const [name, value] of entries) variables[name] = value;
}
