export { win32 as default } from "./index.ts";
