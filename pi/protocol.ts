// The messages of `pi-run-code serve`; see docs/serve.md. tests/pi/protocol.test.mjs checks them against the binary.

export interface Status {
  version: string;
  project: string;
  profile: "none" | "read-only" | "workspace" | "host";
  backend: "local" | "docker" | "sprite";
  environment?: { name?: string; description: string };
  sprites?: {
    sprite?: string;
    mode: "auto" | "local" | "remote";
    toolActivation: "auto" | "always" | "off";
    checkpointMode: "off" | "risky" | "turn";
    inside: boolean;
  };
  limits: { memoryMb: number; cpuMs: number; timeoutMs: number };
  walls: { namespaces: boolean; landlock: boolean; seccomp: boolean };
  gaps: string[];
  packages: { name: string; version: string; global: string; description?: string; scope: "global" | "project" }[];
  tools: string[];
  allTools: boolean;
  deniedReads: string[];
  unsandboxed: boolean;
  confineTools?: boolean;
  trust?: PendingTrust;
  notes: string[];
  description: string;
}

export interface PendingTrust {
  file: string;
  changes: string[];
  digest: string;
}

/** What a call wants beyond the policy. */
export interface Wish {
  allow?: { read?: string[]; write?: string[]; net?: string[]; env?: string[] };
  reason?: string;
  ask?: boolean;
}

export interface RunParams extends Wish {
  code: string;
  cwd?: string;
  timeoutMs?: number;
  memoryMb?: number;
  cpuMs?: number;
  engine?: "auto" | "isolate" | "node";
  functions?: string[];
  tools?: string[];
  store: Record<string, unknown>;
}

export interface ExecParams extends Wish {
  argv: string[];
  cwd?: string;
  env?: Record<string, string>;
  stdin?: boolean;
  mergeOutput?: boolean;
  timeoutMs?: number;
  label?: string;
  /** The absolute path that the program is about to use. The user is asked if the policy refuses it. */
  needs?: { read?: string; write?: string };
}

export type Scope = "once" | "session" | "always";

export interface Question {
  title: string;
  body: string;
  diff?: string;
  scopes: Scope[];
}

/** A right that the user has granted or refused. */
export interface Remembered {
  list: "read" | "write" | "net" | "env" | "login" | "unconfined";
  entry: string;
  standing: "always" | "session" | "refused";
}

export interface Effects {
  written: string[];
  removed: string[];
  commands: { command: string; exitCode?: number; signal?: number }[];
  hosts: string[];
  credentials?: { name: string; host: string }[];
  denied: string[];
  truncated?: boolean;
}

type Level = "log" | "info" | "debug" | "warn" | "error";

export interface RunError {
  kind:
    | "syntax"
    | "runtime"
    | "denied"
    | "cpu"
    | "memory"
    | "timeout"
    | "cancelled"
    | "exit"
    | "config"
    | "backend"
    | "internal";
  message: string;
  line?: number;
  column?: number;
  excerpt?: string;
  stack?: string;
  exitCode?: number;
}

export interface RunResult {
  id: string;
  engine: "isolate" | "node";
  ok: boolean;
  error?: RunError;
  value?: unknown;
  logs: { level: Level; text: string }[];
  notes: string[];
  text: string;
  images?: { data: string; mimeType: string }[];
  effects: Effects;
  usage: { wallMs: number; cpuMs: number; commandCpuMs: number; peakMemoryMb: number };
  /** The ids that the jobs which this run started will have in the history. */
  jobs?: string[];
}

export interface ExecResult {
  id: string;
  exitCode?: number;
  error?: Pick<RunError, "kind" | "message">;
  notes: string[];
  effects: Effects;
  changes?: string;
}

export type Stream = "stdout" | "stderr";

export interface Job {
  name: string;
  command: string;
  running: boolean;
  exitCode?: number;
  /** The job enters the history under this id when it ends. */
  id: string;
}

/** A run in the history. */
export interface Listed {
  id: string;
  time: number;
  label: string;
  created: number;
  changed: number;
  removed: number;
  paths: string[];
  undoes?: string;
  undone: boolean;
}

export interface FileDiff {
  path: string;
  status: "created" | "changed" | "removed";
  added: number;
  removed: number;
  patch: string;
}

export interface Diff {
  id: string;
  files: FileDiff[];
  omitted: number;
}

/** What a run changed. */
export type Changes = Pick<Diff, "files" | "omitted">;

export interface DiffBounds {
  maxFiles: number;
  /** Of all patches together. */
  maxBytes: number;
}

export interface Undone {
  id: string;
  undoes: string;
  restored: string[];
  removed: string[];
  lost: string[];
}

/** The code of the error that says that a path has changed since its run. */
export const CONFLICT = -32002;

export type Message =
  | { method: "log" | "progress"; params: { id: number; text: string; partial?: boolean } }
  | { method: "output"; params: { id: number; stream: Stream; base64: string } }
  | { method: "jobs"; params: { jobs: Job[] } }
  | { method: "call"; id: string; params: { id: number; name: string; args: unknown[] } }
  | { method: "ask"; id: string; params: Question & { id: number } }
  | { method: "withdraw"; params: { id: number; ask: string } }
  | { method?: undefined; id: number; result?: unknown; error?: { code: number; message: string } };
