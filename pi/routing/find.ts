// What Pi's `find` needs of the sandbox, for one call.
import type { FindOperations } from "@earendil-works/pi-coding-agent";
import type { Call } from "./call.ts";
import { EXISTS, READABLE } from "./files.ts";
import { globMatcher } from "./glob.ts";
import { unaliased } from "./paths.ts";
import { codeOf, EXIT, gather, Script } from "./script.ts";
import { WALK, walked } from "./walk.ts";

const FIND = `${WALK}
  ${EXISTS}; [ -d "$1" ] || exit ${EXIT.ENOTDIR}; ${READABLE}; cd "$1" && walk '-type d' '! -type d'`;

export function findOperations(call: Call): FindOperations {
  let paths: string[] = [];
  return {
    async exists(alias) {
      const path = unaliased(alias);
      const script = await Script.start(call, {
        text: FIND,
        args: [path],
        label: `find ${path}`,
        needs: { read: path },
      });
      try {
        paths = walked(await gather(script.output()), ["/", ""]);
        return true;
      } catch (error) {
        if (codeOf(error) === "ENOENT") return false;
        throw error;
      }
    },
    glob(pattern, alias, { limit }) {
      const path = unaliased(alias);
      const relative = pattern.startsWith(`${path}/`) ? pattern.slice(path.length) : pattern;
      // As with `fd`, case counts only if the pattern has a capital.
      return paths.filter(globMatcher(relative || "*", pattern === pattern.toLowerCase())).slice(0, limit);
    },
  };
}
