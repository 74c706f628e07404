// Finds the TODO comments of a git checkout, has an agent rate each one, and returns them with the most urgent first.
import { spawnSync } from "node:child_process";
import { defineWorkflow, joinSession } from "@github/copilot-sdk/extension";

/** @typedef {{ file: string, line: number, note: string }} Todo */
/** @typedef {{ urgency: string, why: string }} Rating */

const URGENCIES = ["now", "soon", "someday"];
const RATING = {
  type: "object",
  required: ["urgency", "why"],
  properties: { urgency: { enum: URGENCIES }, why: { type: "string" } },
};

/** @returns {Todo[]} */
function findTodos() {
  const grep = spawnSync("git", ["grep", "-n", "-z", "-I", "-w", "TODO"], { encoding: "utf8" });
  // git grep exits 1 when nothing matches.
  if (grep.status !== 0 && grep.status !== 1) throw new Error(`git grep failed: ${grep.stderr}`);
  return grep.stdout.split("\n").filter(Boolean).map((match) => {
    const [file, line, note] = match.split("\0");
    return { file, line: Number(line), note: note.trim() };
  });
}

const triage = defineWorkflow({
  meta: {
    name: "todo-triage",
    description: "Rate the TODO comments of a checkout by urgency.",
    phases: [{ title: "Find" }, { title: "Rate" }],
    argsSchema: { type: "object", properties: { most: { type: "integer" } } },
    limits: { maxConcurrentSubagents: 4 },
  },
  run: async (ctx) => {
    const { most = 25 } = /** @type {{ most?: number }} */ (ctx.args);
    ctx.phase("Find");
    const found = /** @type {Todo[]} */ (await ctx.step("todos", findTodos));
    const todos = found.slice(0, most);
    ctx.log(`Rating ${todos.length} of ${found.length} TODO comments`);

    ctx.phase("Rate");
    const ratings = /** @type {(Rating | null)[]} */ (await ctx.parallel(todos.map(({ file, line, note }) => () =>
      ctx.agent(`Look at ${file} around line ${line}. How urgent is this comment? ${note}`, { label: `${file}:${line}`, schema: RATING }))));
    const rated = todos.map((todo, i) => ({ ...todo, ...(ratings[i] ?? { urgency: "unrated", why: "" }) }));
    return [...URGENCIES, "unrated"].flatMap((urgency) => rated.filter((todo) => todo.urgency === urgency));
  },
});

await joinSession({ workflows: [triage] });
