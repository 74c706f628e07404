// Changes to files, as coloured lines.
import { download, request } from "./api.js";
import { h } from "./dom.js";
import { figure } from "./format.js";
import { url, withQuery } from "./http.js";
import { button, empty, muted, preformatted, row } from "./widgets.js";

const MAX_LINES = 3000;

/** @param {string} line */
const kindOf = (line) => (/^(diff --git|(\+\+\+|---) ["ab/]|@@|\*\*\* )/.test(line) ? "heading" : line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "");

/** @param {string} patch @param {number} most Lines. */
export function diffView(patch, most = MAX_LINES) {
  const lines = patch.replace(/^\n+|\n$/g, "").split("\n").filter((line) => !/^index \w+\.\.\w+( \d+)?$/.test(line));
  return [
    preformatted(lines.slice(0, most).map((line) => h("span", { class: kindOf(line) }, `${line}\n`)), "diff"),
    lines.length > most && muted(`The first ${figure(most)} of ${figure(lines.length)} lines.`),
  ];
}

/** @param {string} sign @param {string} text */
export const marked = (sign, text) => text.replace(/\n$/, "").split("\n").map((line) => `${sign}${line}\n`).join("");

/** A session's changes, or those of one of its runs. @param {string} sessionID @param {string} [runID] @returns {Promise<Child>} */
export async function savedDiff(sessionID, runID) {
  const path = withQuery(url`/v1/sessions/${sessionID}/diff`, { run_id: runID });
  const patch = await (await request("GET", path)).text();
  return patch ? [diffView(patch), row(button("Download patch", () => download(path, `${runID ?? sessionID}.patch`)))] : empty("No file has changed.");
}
