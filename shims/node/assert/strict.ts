// node:assert/strict

export { strict as default } from "./index.ts";
