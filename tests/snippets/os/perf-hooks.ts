import assert from "node:assert/strict";
import { createHistogram, PerformanceObserver, performance, timerify } from "node:perf_hooks";

assert.equal(performance, globalThis.performance);

const histogram = createHistogram();
for (const value of [5, 9n]) histogram.record(value);
assert.deepEqual([histogram.min, histogram.max, histogram.mean, histogram.stddev], [5, 9, 7, 2]);
assert.deepEqual(Object.fromEntries(histogram.percentiles), { 0: 5, 50: 5, 75: 9, 100: 9 });

const observed = new Promise((resolve) => new PerformanceObserver(resolve).observe({ entryTypes: ["function"] }));
assert.equal(timerify(Math.abs, { histogram })(-4), 4);
const [entry] = (await observed).getEntries();
assert.deepEqual([entry.name, entry.detail, histogram.count], ["abs", [-4], 3]);
