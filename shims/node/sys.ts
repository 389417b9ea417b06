export { default } from "./util/index.ts";
