import { absentFunctions } from "../internal/absent-module.ts";

export default {
  isSea: () => false,
  ...absentFunctions("sea", "getAsset getRawAsset getAssetAsBlob getAssetKeys", "read the file with node:fs"),
};
