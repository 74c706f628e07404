// Markdown as DOM nodes. HTML stays text, links are http(s) only, and an image becomes a link to it.
import { h, table } from "./dom.js";

// Deeper quotes and lists, and longer lines, are shown as plain text.
const MAX_DEPTH = 12;
const MAX_LINE = 20_000;
const INLINE = /\\([\\`*_[\]|#])|`([^`]+)`|\*\*(\S.{0,999}?)\*\*|\*([^\s*][^*]{0,999})\*|\b_([^\s_][^_]{0,999})_\b|~~([^~]+)~~|!?\[([^[\]]*)\]\((https?:\/\/[^\s)]{1,2000})\)/g;
const FENCE = /^\s*(`{3,}|~{3,})/;
const HEADING = /^(#{1,6}) (.*)/;
const RULE = /^(-{3,}|\*{3,})\s*$/;
const ITEM = /^ ?(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*-)(?=.*\|)[\s|:-]+$/y;

/** @param {string} text @returns {Child[]} */
export function inline(text) {
  if (text.length > MAX_LINE) return [text];
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, escaped, code, strong, starred, underscored, struck, label, href] = match;
    nodes.push(text.slice(end, match.index));
    end = match.index + whole.length;
    if (escaped) nodes.push(escaped);
    else if (code) nodes.push(h("code", {}, code));
    else if (strong) nodes.push(h("strong", {}, inline(strong)));
    else if (struck) nodes.push(h("del", {}, inline(struck)));
    else if (href) nodes.push(h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, inline(label || href)));
    else nodes.push(h("em", {}, inline(starred ?? underscored)));
  }
  return [...nodes, text.slice(end)];
}

/** @param {string} row */
const cells = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim());

/** @param {string} text An unclosed code fence runs to the end, as it does mid-stream. @returns {Child[]} */
export function markdown(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let at = 0;
  const takeWhile = (/** @type {(line: string) => unknown} */ belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const atTable = () => lines[at].includes("|") && (lines[at + 1] ?? "").search(TABLE_RULE) === 0;
  const inParagraph = (/** @type {string} */ line) => line.trim() && ![FENCE, HEADING, RULE, ITEM, /^>/].some((start) => start.test(line)) && !atTable();

  while (at < lines.length) {
    const line = lines[at];
    const [fence, heading, item] = [FENCE, HEADING, ITEM].map((pattern) => pattern.exec(line));
    if (!line.trim()) at++;
    else if (fence) {
      at++;
      blocks.push(h("pre", { tabindex: 0 }, takeWhile((code) => !code.trim().startsWith(fence[1])).join("\n")));
      at++;
    } else if (heading) {
      blocks.push(h(heading[1].length < 3 ? "h3" : "h4", {}, inline(heading[2])));
      at++;
    } else if (RULE.test(line)) {
      blocks.push(h("hr"));
      at++;
    } else if (line.startsWith(">")) {
      const quoted = takeWhile((next) => next.startsWith(">")).map((next) => next.replace(/^> ?/, ""));
      blocks.push(h("blockquote", {}, markdown(quoted.join("\n"), depth + 1)));
    } else if (item) {
      const list = item[1] ? h("ol", { start: item[1] }) : h("ul");
      const indent = new RegExp(`^ {2,${Math.max(2, item[0].length)}}`);
      while (ITEM.test(lines[at] ?? "") && !ITEM.exec(lines[at])?.[1] === !item[1]) {
        const first = lines[at++].replace(ITEM, "");
        const rest = takeWhile((next) => !next || indent.test(next)).map((next) => next.replace(indent, ""));
        list.append(h("li", {}, markdown([first, ...rest].join("\n"), depth + 1)));
      }
      blocks.push(list);
    } else if (atTable()) {
      at += 2;
      blocks.push(table(cells(line), takeWhile((row) => row.includes("|")).map((row) => cells(row).map(inline)), line));
    } else blocks.push(h("p", {}, inline(takeWhile(inParagraph).join("\n"))));
  }
  return blocks;
}
