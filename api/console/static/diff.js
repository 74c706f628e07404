// Changes to files, as coloured lines.
import { download, request } from "./api.js";
import { h } from "./dom.js";
import { figure } from "./format.js";
import { url, withQuery } from "./http.js";
import { button, empty, muted, preformatted, row } from "./widgets.js";

const MAX_LINES = 3000;

/** Git writes a name's bytes beyond ASCII in octal. @param {string} line */
const readable = (line) => line.replace(/(\\[0-3][0-7]{2})+/g, (octal) => new TextDecoder().decode(Uint8Array.from(octal.split("\\").slice(1), (byte) => parseInt(byte, 8))));

/** Only its place tells a file's heading from a changed line that starts with dashes. @param {string[]} lines */
function coloured(lines) {
  let isInHeading = false;
  return lines.map((line) => {
    isInHeading = line.startsWith("diff --git") || (isInHeading && !line.startsWith("@@"));
    if (isInHeading || /^(@@|\*\*\* )/.test(line)) return h("span", { class: "heading" }, `${readable(line)}\n`);
    return h("span", { class: line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "" }, `${line}\n`);
  });
}

/** @param {string} patch @param {number} most Lines. */
export function diffView(patch, most = MAX_LINES) {
  const lines = patch.replace(/^\n+|\n$/g, "").split("\n").filter((line) => !/^index \w+\.\.\w+( \d+)?$/.test(line));
  return [
    preformatted(coloured(lines.slice(0, most)), "diff"),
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
