import type { CreateHistogramOptions, EventLoopUtilization } from "node:perf_hooks";
import { absentFunctions, newerFunctions } from "../internal/absent-module.ts";
import * as standard from "../web/standard.ts";
import { EventLoopDelayHistogram, RecordableHistogram } from "./perf_hooks/histogram.ts";
import { timerify } from "./perf_hooks/timerify.ts";
import process from "./process/index.ts";

const { performance } = standard;

/** The loop does not time its own waits, so the CPU time used stands for the time spent active. */
function measureUtilization(): EventLoopUtilization {
  const { user, system } = process.cpuUsage();
  const elapsed = performance.now();
  const active = Math.min((user + system) / 1000, elapsed);
  return { idle: elapsed - active, active, utilization: active / elapsed };
}

function eventLoopUtilization(first?: EventLoopUtilization, second?: EventLoopUtilization): EventLoopUtilization {
  if (!first) return measureUtilization();
  const [later, earlier] = second ? [first, second] : [measureUtilization(), first];
  const idle = Math.max(0, later.idle - earlier.idle);
  const active = later.active - earlier.active;
  return { idle, active, utilization: active / (idle + active) };
}

/** A run's clock starts when all else is ready, so each of Node's milestones is at its beginning. */
export const nodeTiming = {
  name: "node",
  entryType: "node",
  startTime: 0,
  nodeStart: 0,
  v8Start: 0,
  environment: 0,
  bootstrapComplete: 0,
  loopStart: 0,
  loopExit: -1,
  get duration() {
    return performance.now();
  },
  get idleTime() {
    return measureUtilization().idle;
  },
};

export default {
  Performance: standard.Performance,
  PerformanceEntry: standard.PerformanceEntry,
  PerformanceMark: standard.PerformanceMark,
  PerformanceMeasure: standard.PerformanceMeasure,
  PerformanceObserver: standard.PerformanceObserver,
  PerformanceObserverEntryList: standard.PerformanceObserverEntryList,
  ...absentFunctions("perf_hooks", "PerformanceResourceTiming", "use performance.measure()"),
  createHistogram: (options?: CreateHistogramOptions) => new RecordableHistogram(options),
  ...newerFunctions("perf_hooks", "createSlidingWindowHistogram importHistogram", "use createHistogram()"),
  eventLoopUtilization,
  monitorEventLoopDelay: (options?: { resolution?: number }) => new EventLoopDelayHistogram(options),
  performance,
  timerify,
  constants: {
    NODE_PERFORMANCE_GC_MAJOR: 4,
    NODE_PERFORMANCE_GC_MINOR: 1,
    NODE_PERFORMANCE_GC_MINOR_MARK_SWEEP: 2,
    NODE_PERFORMANCE_GC_INCREMENTAL: 8,
    NODE_PERFORMANCE_GC_WEAKCB: 16,
    NODE_PERFORMANCE_GC_FLAGS_NO: 0,
    NODE_PERFORMANCE_GC_FLAGS_CONSTRUCT_RETAINED: 2,
    NODE_PERFORMANCE_GC_FLAGS_FORCED: 4,
    NODE_PERFORMANCE_GC_FLAGS_SYNCHRONOUS_PHANTOM_PROCESSING: 8,
    NODE_PERFORMANCE_GC_FLAGS_ALL_AVAILABLE_GARBAGE: 16,
    NODE_PERFORMANCE_GC_FLAGS_ALL_EXTERNAL_MEMORY: 32,
    NODE_PERFORMANCE_GC_FLAGS_SCHEDULE_IDLE: 64,
  },
};
