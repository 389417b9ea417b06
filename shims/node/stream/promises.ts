import Stream from "./index.ts";

export const { finished, pipeline } = Stream.promises;
export default Stream.promises;
