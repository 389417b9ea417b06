import { absentFunctions } from "../internal/absent-module.ts";
import { METHODS } from "./http/constants.ts";
import { hasInvalidCharacter, isToken } from "./http/validation.ts";

export default {
  _checkInvalidHeaderChar: (value: unknown) => hasInvalidCharacter(value),
  _checkIsHttpToken: isToken,
  CRLF: "\r\n",
  methods: [...METHODS],
  ...absentFunctions("_http_common", "HTTPParser freeParser", "use node:http, or the http-parser-js package"),
};
