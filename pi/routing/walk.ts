// Lists a directory's tree in the sandbox, where there may be no `fd` or `rg`. It leaves out what git ignores.
import { dirname } from "node:path";

/** Further ignored directories are walked, and then left out. */
const MAX_PRUNED = 200;

/**
 * Defines `walk`, which prints what git ignores here, and then a list for each of its arguments, a test of `find`.
 * A directory that is searched by name counts as wanted, even if git ignores it.
 */
export const WALK = String.raw`
  walk() (
    ignored=$({ git check-ignore -q . || git ls-files -zoi --exclude-standard --directory; } 2>/dev/null | tr '\0' '\n')
    printf '%s\0' "$ignored"
    pruned=$(printf '%s\n' "$ignored" | sed -n 's/[][*?\\]/\\&/g; s|/$||p' | head -n ${MAX_PRUNED})
    set -f
    for kind; do
      set -- -name .git -o -name node_modules
      IFS='
'
      for directory in $pruned; do set -- "$@" -o -path "./$directory"; done
      unset IFS
      # Status 1 is a directory that cannot be read.
      find . '(' "$@" ')' -prune -o $kind -print0 2>/dev/null || [ $? = 1 ] || { echo "find has failed or is missing" >&2; exit 2; }
      printf '\0'
    done
  )`;

/** Gives the lists that `walk` has printed, with paths from the directory. `suffixes` end each list's paths. */
export function walked(output: Buffer, suffixes: string[]): string[] {
  const [first, ...paths] = String(output).split("\0");
  const ignored = new Set(first.split("\n"));
  const isIgnored = (path: string): boolean =>
    ignored.has(path) || (dirname(path) !== "." && isIgnored(`${dirname(path)}/`));
  const found = [];
  let list = 0;
  for (const path of paths) {
    if (path === "") list++;
    else if (path !== ".") found.push(path.slice("./".length) + suffixes[list]);
  }
  return found.filter((path) => !isIgnored(path)).sort();
}
