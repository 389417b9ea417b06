/** There is no memory limit to count it against. */
export function measureWebAssemblyMemory(): void {}
