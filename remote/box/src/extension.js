// Pi does not start if two extensions offer one tool, and the user's config or project may bring ours already.
import runCode from "./pi/index.ts";

export default function runCodeUnlessPresent(pi) {
  pi.on("session_start", async () => {
    if (!pi.getAllTools().some(({ name }) => name === "run_code")) await runCode(pi);
  });
}
