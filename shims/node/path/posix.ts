export { posix as default } from "./index.ts";
