// Lines of code by language, and the latest commits: files, a shell and TypeScript in one snippet.
import { readFile } from "node:fs/promises";

type Tally = { files: number; lines: number };

const languages: Record<string, string> = { ".rs": "Rust", ".ts": "TypeScript", ".md": "Markdown" };
const tallies: Record<string, Tally> = {};

for (const file of await glob("**/*.{rs,ts,md}", { ignore: ["**/node_modules", "target"] })) {
  const language = languages[path.extname(file)];
  tallies[language] ??= { files: 0, lines: 0 };
  tallies[language].files++;
  tallies[language].lines += (await readFile(file, "utf8")).split("\n").length - 1;
}
console.table(tallies);

print(await $({ nothrow: true, quiet: true })`git log --format=${"%h %s"} -5`);
