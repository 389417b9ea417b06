// Bundled packages that see this global as they load take us for Deno.
export const denoGlobal: unknown = Reflect.get(globalThis, "Deno");
Reflect.deleteProperty(globalThis, "Deno");
