export { URL } from "node:url";
