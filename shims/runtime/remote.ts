// The container or Sprite that holds a run's commands and files, if there is one.
import { fillEnvironment } from "../node/process/env.ts";

export interface RemoteContext {
  env: [string, string][];
  bash: string | null;
  hostname: string;
  username: string;
  homedir: string;
  uid: number;
  gid: number;
}

export const remote: { current?: RemoteContext } = {};

export function enterRemote(context: RemoteContext): void {
  remote.current = context;
  fillEnvironment(context.env);
}
