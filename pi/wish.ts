// The parameters with which a call asks the user for more than the sandbox gives it.
import { Type } from "typebox";

const strings = Type.Optional(Type.Array(Type.String()));

export const wishParameters = {
  allow: Type.Optional(
    Type.Object(
      { read: strings, write: strings, net: strings, env: strings },
      { description: "Paths, hosts or variables beyond the sandbox. The user is asked first" },
    ),
  ),
  reason: Type.Optional(Type.String({ description: "Why, for the user" })),
};
