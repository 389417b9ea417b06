// The environment that this session has chosen in place of the configured one.

/** Values of the binary's flags. With none, the config decides. */
export interface Target {
  sprite?: string;
  "sprite-cwd"?: string;
  container?: string;
  image?: string;
}

export interface Selection {
  target: Target;
  /** Tools act on this machine, and the target is only that of commands. */
  isLocal: boolean;
  /** The model left this machine by itself. */
  isModelsOwn?: boolean;
}

export interface Named {
  backend: "docker" | "sprite";
  name: string;
}

/** Joined by `=`, so that a value cannot pass for a flag. */
export function flagsOf(target: Target): string[] {
  return Object.entries(target).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : []));
}

export function namesEnvironment({ sprite, container, image }: Target): boolean {
  return Boolean(sprite || container || image);
}
