export { isBuiltin } from "node:module";

export const loadBuiltin = (name: string): unknown => require(name);
