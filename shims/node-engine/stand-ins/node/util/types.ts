import { types } from "node:util";

export const { isModuleNamespaceObject } = types;
