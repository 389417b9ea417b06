// The forms that collect a command's output.
import { nodeError } from "../../internal/errors.ts";
import { describeErrno } from "../../internal/system-constants.ts";
import { validateFunction } from "../../internal/validate.ts";
import { writeOutput } from "../../runtime/output.ts";
import { Buffer } from "../buffer/index.ts";
import { clearTimeout, setTimeout } from "../timers/index.ts";
import { ChildProcess } from "./child-process.ts";
import { invocation, type Options, splitArguments, textEncoding, validateMaxBuffer, validateText } from "./options.ts";
import { DEFAULT_MAX_BUFFER, runSync } from "./spawn-sync.ts";

type Output = Buffer | string;
type Callback = (error: Error | null, stdout: Output, stderr: Output) => void;

function takeCallback(rest: unknown[]): [args: unknown, options: unknown, callback: Callback | undefined] {
  const at = rest.findIndex((argument) => typeof argument === "function");
  const skipsArgs = typeof rest[0] === "object" && rest[0] !== null && !Array.isArray(rest[0]);
  const last = rest[skipsArgs ? 1 : 2];
  if (at < 0 && last !== undefined && last !== null) validateFunction(last, "callback");
  const [args, options] = at < 0 ? rest : rest.slice(0, at);
  return [args, options ?? undefined, at < 0 ? undefined : (rest[at] as Callback)];
}

export function execFile(file: string, ...rest: unknown[]): ChildProcess {
  const [givenArgs, givenOptions, callback] = takeCallback(rest);
  const [args, options] = splitArguments(givenArgs, givenOptions);
  const encoding = "encoding" in options ? textEncoding(options.encoding) : "utf8";
  const { maxBuffer = DEFAULT_MAX_BUFFER, timeout, killSignal } = options;
  validateMaxBuffer(options);
  const wanted = invocation(file, args, options);
  const child = ChildProcess.start({ ...wanted, options: { ...options, stdio: "pipe", timeout: 0 } });
  // Made now, while the snippet's frames are on the stack.
  const origin = new Error();
  let failure: Error | undefined;
  let finished = false;

  const stop = () => {
    child.stdout?.destroy();
    child.stderr?.destroy();
    child.kill(killSignal);
  };
  const timer = timeout ? setTimeout(stop, timeout) : undefined;
  const collect = (name: "stdout" | "stderr") => {
    const chunks: Output[] = [];
    let room = maxBuffer;
    if (encoding) child[name]?.setEncoding(encoding);
    child[name]?.on("data", (chunk: Output) => {
      chunks.push(room < chunk.length ? chunk.slice(0, Math.max(room, 0)) : chunk);
      room -= typeof chunk === "string" ? Buffer.byteLength(chunk, encoding) : chunk.length;
      if (room >= 0) return;
      failure ??= nodeError(RangeError, "ERR_CHILD_PROCESS_STDIO_MAXBUFFER", `${name} maxBuffer length exceeded`);
      stop();
    });
    return () => (child[name]?.readableEncoding ? chunks.join("") : Buffer.concat(chunks as Buffer[]));
  };
  const [stdout, stderr] = [collect("stdout"), collect("stderr")];

  const finish = (code?: number | null, signal?: string | null) => {
    if (finished) return;
    finished = true;
    clearTimeout(timer);
    const errors = stderr();
    if (!failure && (code !== 0 || signal !== null)) {
      const message = `Command failed: ${wanted.label}\n${errors}`;
      const stack = origin.stack?.replace(/^.*/, () => `Error: ${message}`);
      failure = Object.assign(origin, {
        code: code && code < 0 ? describeErrno(-code)[0] : code,
        killed: child.killed,
        signal,
      });
      Object.defineProperty(failure, "message", { value: message, writable: true, configurable: true }).stack = stack;
    }
    callback?.(failure ? Object.assign(failure, { cmd: wanted.label }) : null, stdout(), errors);
  };
  child.on("close", finish).on("error", (error: Error) => {
    failure = error;
    child.stdout?.destroy();
    child.stderr?.destroy();
    finish();
  });
  return child;
}

function inShell(command: unknown, options: Options | undefined): Options {
  validateText(command, "command");
  return { ...options, shell: typeof options?.shell === "string" ? options.shell : true };
}

export function exec(command: string, options?: Options | Callback, callback?: Callback): ChildProcess {
  if (typeof options === "function") return exec(command, undefined, options);
  return execFile(command, [], inShell(command, options), callback);
}

for (const original of [exec, execFile] as ((...args: unknown[]) => ChildProcess)[]) {
  const promised = (...args: unknown[]) => {
    const { promise, resolve, reject } = Promise.withResolvers<{ stdout: Output; stderr: Output }>();
    const settle: Callback = (error, stdout, stderr) =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
    return Object.assign(promise, { child: original(...args, settle) });
  };
  Object.defineProperty(promised, "name", { value: original.name });
  Object.defineProperty(original, Symbol.for("nodejs.util.promisify.custom"), { value: promised });
}

export function execFileSync(file: string, givenArgs?: unknown, givenOptions?: unknown): Output | null | undefined {
  const [args, options] = splitArguments(givenArgs, givenOptions ?? undefined);
  const wanted = invocation(file, args, options);
  const result = runSync(wanted);
  if (!options.stdio && result.stderr) writeOutput("error", result.stderr);
  if (result.error) throw Object.assign(result.error, result);
  if (result.status === 0) return result.stdout;
  const said = result.stderr?.length ? `\n${result.stderr}` : "";
  throw Object.assign(new Error(`Command failed: ${wanted.label}${said}`), result);
}

export function execSync(command: string, options?: Options): Output | null | undefined {
  return execFileSync(command, [], inShell(command, options));
}
