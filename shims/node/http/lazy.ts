import { defineLazy } from "../../internal/globals.ts";

/** Gives `target` these members of a module that is loaded when one of them is first read. */
export function defineLazyFrom<Target extends object, Source, Name extends keyof Source & string>(
  target: Target,
  load: () => Source,
  names: Name[],
): Target & Pick<Source, Name> {
  defineLazy(target, Object.fromEntries(names.map((name) => [name, () => load()[name]])));
  return target as Target & Pick<Source, Name>;
}
