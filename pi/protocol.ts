// The parts of `pi-run-code serve`'s messages that the extension uses. See docs/serve.md.

export interface Status {
  version: string;
  project: string;
  profile: "none" | "read-only" | "workspace" | "host";
  backend: "local" | "docker" | "sprite";
  environment?: { name?: string; description: string };
  sprites?: { sprite?: string; toolActivation: "auto" | "always" | "off"; checkpointMode: string; inside: boolean };
  limits: { memoryMb: number; cpuMs: number; timeoutMs: number };
  walls: Record<string, boolean>;
  gaps: string[];
  packages: { name: string; version: string; global: string }[];
  tools: string[];
  unsandboxed: boolean;
  trust?: PendingTrust;
  notes: string[];
  description: string;
}

export interface PendingTrust {
  file: string;
  changes: string[];
  digest: string;
}

export interface RunParams {
  code: string;
  timeoutMs?: number;
  functions: string[];
  store: Record<string, unknown>;
}

export interface Effects {
  written: string[];
  removed: string[];
  commands: { command: string; exitCode?: number }[];
  hosts: string[];
  denied: string[];
  truncated?: boolean;
}

export interface RunResult {
  ok: boolean;
  error?: { kind: string; message: string };
  value?: unknown;
  notes?: string[];
  text: string;
  images?: { data: string; mimeType: string }[];
  effects: Effects;
  usage: { wallMs: number };
}

export type Message =
  | { method: "log" | "progress"; params: { id: number; text: string; partial?: boolean } }
  | { method: "call"; id: string; params: { id: number; name: string; args: unknown[] } }
  | { method?: undefined; id: number; result?: unknown; error?: { message: string } };
