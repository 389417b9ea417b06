// The package's `finished` takes an ended stream for a finished one, even while writes are pending.
// So that module alone is loaded with an `isWritable` that counts them.
import utils from "readable-stream/lib/internal/streams/utils.js";

type Candidate = { _writableState?: { pendingcb: number; destroyed: boolean; errored: unknown } };

const { isWritable } = utils;
utils.isWritable = (stream) => {
  const state = (stream as Candidate)._writableState;
  return (state && state.pendingcb > 0 && !state.destroyed && !state.errored) || isWritable(stream);
};
require("readable-stream/lib/internal/streams/end-of-stream.js");
utils.isWritable = isWritable;
