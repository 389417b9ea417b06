import { absentFunctions } from "../../internal/absent-module.ts";
import { bindOps } from "../../internal/core.ts";
import { validateString } from "../../internal/validate.ts";
import * as heap from "./heap.ts";
import {
  DefaultDeserializer,
  DefaultSerializer,
  Deserializer,
  readWhole,
  Serializer,
  writeWhole,
} from "./serializer.ts";

const ops = bindOps<{ op_cached_data_version_tag(): number }>();

const PROFILING = `GCProfiler getCppHeapStatistics getHeapSnapshot queryObjects setHeapProfileNearHeapLimit \
setHeapSnapshotNearHeapLimit startCpuProfile startHeapProfile writeHeapSnapshot`;

export default {
  ...heap,
  Serializer,
  Deserializer,
  DefaultSerializer,
  DefaultDeserializer,
  serialize: (value: unknown) => writeWhole(new DefaultSerializer(), value),
  deserialize: (bytes: ArrayBufferView) => readWhole(new DefaultDeserializer(bytes)),
  cachedDataVersionTag: () => ops.op_cached_data_version_tag(),
  isStringOneByteRepresentation(content: string): boolean {
    validateString(content, "content");
    return !/[^\0-\xff]/.test(content);
  },
  // As in Node while no coverage is being collected.
  takeCoverage: () => undefined,
  stopCoverage: () => undefined,
  startupSnapshot: {
    isBuildingSnapshot: () => false,
    ...absentFunctions("v8.startupSnapshot", "addDeserializeCallback addSerializeCallback setDeserializeMainFunction"),
  },
  promiseHooks: absentFunctions("v8.promiseHooks", "createHook onInit onBefore onAfter onSettled"),
  ...absentFunctions("v8", "setFlagsFromString", "give the flags to a command, such as await $`node --flag script.js`"),
  ...absentFunctions("v8", PROFILING),
};
