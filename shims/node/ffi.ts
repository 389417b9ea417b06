import { absentFunctions } from "../internal/absent-module.ts";

const NUMBERS = "Int8 Uint8 Int16 Uint16 Int32 Uint32 Int64 Uint64 Float32 Float64";

export default {
  suffix: "so",
  types: {},
  ...absentFunctions("ffi", "DynamicLibrary dlopen dlclose dlsym getCurrentEventLoop getRawPointer"),
  ...absentFunctions("ffi", "exportArrayBuffer exportArrayBufferView exportBuffer exportString"),
  ...absentFunctions("ffi", "toArrayBuffer toBuffer toString"),
  ...absentFunctions("ffi", NUMBERS.replace(/\w+/g, "get$& set$&")),
};
