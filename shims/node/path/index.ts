import type NodePath from "node:path";
import * as posixFlavor from "./posix-flavor.ts";
import * as win32Flavor from "./win32-flavor.ts";

export * from "./posix-flavor.ts";

type Flavor = Omit<typeof NodePath, "posix" | "win32">;

// Copies, because packages and tests replace a module's functions.
const asModule = (flavor: Flavor) => ({ ...flavor, _makeLong: flavor.toNamespacedPath }) as Flavor as typeof NodePath;

export const posix = asModule(posixFlavor);
export const win32 = asModule(win32Flavor);
for (const flavor of [posix, win32]) Object.assign(flavor, { win32, posix });

export default posix;
