// The environments' skills and prompt templates. Pi loads such files only when a session starts, so for a session
// that asks for them later, they are expanded here.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, loadSkillsFromDir, type Skill, stripFrontmatter } from "@earendil-works/pi-coding-agent";
import { NAME, PACKAGE_ROOT } from "../binary.ts";

export const SKILLS = join(PACKAGE_ROOT, "pi/skills");
export const PROMPTS = join(PACKAGE_ROOT, "pi/prompts");

/** The templates use no more of Pi's syntax than `$@`, `${@:-default}` and `${1:-default}`. */
const PLACEHOLDER = /\$@|\$\{([@1]):-([^}]*)\}/g;

let skills: Skill[] | undefined;

function loadSkills(): Skill[] {
  skills ??= loadSkillsFromDir({ dir: SKILLS, source: NAME }).skills;
  return skills;
}

/** Call this before the hub is made, whose handler takes the skills out again while the model lacks their tools. */
export function giveSkillsToModel(pi: ExtensionAPI): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    const missing = loadSkills().filter(({ name }) => !options.skills.some((skill) => skill.name === name));
    options.skills = [...options.skills, ...missing];
  });
}

function bodyOf(file: string): string {
  return stripFrontmatter(readFileSync(file, "utf8"));
}

/** Gives the prompt that `/name line` stands for, if the name is that of a skill or a template. */
export function expand(name: string, line: string): string | undefined {
  if (readdirSync(PROMPTS).includes(`${name}.md`)) {
    const fill = (_: string, which?: string, otherwise = "") =>
      (which === "1" ? line.split(/\s/)[0] : line) || otherwise;
    return bodyOf(join(PROMPTS, `${name}.md`)).replace(PLACEHOLDER, fill);
  }
  const skill = loadSkills().find((skill) => name === `skill:${skill.name}`);
  if (!skill) return undefined;
  // Pi folds a block of this shape in the transcript.
  const opening = `<skill name="${skill.name}" location="${skill.filePath}">\nReferences are relative to ${skill.baseDir}.`;
  return `${opening}\n\n${bodyOf(skill.filePath).trim()}\n</skill>\n\n${line}`.trim();
}
