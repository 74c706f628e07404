// CommonMark, with tables, as DOM nodes. HTML stays text, links are http(s) only, and an image becomes a link to it.
import { h } from "./dom.js";
import { codeBlock } from "./widgets.js";

/** @typedef {import("/console/markdown-it.js").Token} Token */

// Longer text is shown plain, since a streamed message is parsed anew for each frame.
const MAX_CHARS = 200_000;

// `gateway setup` installs the parser. Until then the rest of the console works, and `gateway doctor` says what is missing.
const parser = await import("/console/markdown-it.js").then(({ default: MarkdownIt }) => new MarkdownIt(), () => null);
// Only the parser's tokens are used, so link() alone decides what becomes a link.
if (parser) parser.validateLink = () => true;

/** @param {Token} token @param {string} attribute */
function link(token, attribute) {
  const href = String(token.attrGet(attribute));
  return /^https?:\/\//i.test(href) ? h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }) : h("span", { title: href });
}

/** @param {Token} token */
function container(token) {
  if (token.type === "link_open") return link(token, "href");
  // A page has its own first two levels of heading.
  if (token.type === "heading_open") return h(token.tag < "h3" ? "h3" : "h4");
  const align = String(token.attrGet("style")).match(/right|center/)?.[0];
  return h(/** @type {keyof HTMLElementTagNameMap} */ (token.tag), { start: token.attrGet("start"), class: align, tabindex: token.tag === "table" && 0 });
}

/** @param {Token} token @returns {(Node | string)[]} */
function leaf(token) {
  switch (token.type) {
    case "inline": return build(token.children ?? []);
    case "fence": case "code_block": return [codeBlock(token.content.replace(/\n$/, ""))];
    case "code_inline": return [h("code", {}, token.content)];
    case "softbreak": case "hardbreak": return [h("br")];
    case "hr": return [h("hr")];
    case "image": return [Object.assign(link(token, "src"), { textContent: token.content || "image" })];
    default: return [token.content];
  }
}

/** @param {Token[]} tokens */
function build(tokens) {
  /** @type {(DocumentFragment | HTMLElement)[]} */
  const open = [document.createDocumentFragment()];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const parent = open[open.length - 1];
    if (token.nesting > 0) open.push(parent.appendChild(container(token)));
    else if (token.nesting < 0) open.pop();
    else parent.append(...leaf(token));
  }
  return [open[0]];
}

/** @param {string} text @returns {Child} */
export const markdown = (text) => (parser && text.length <= MAX_CHARS ? build(parser.parse(text, {})) : h("p", { class: "plain" }, text));

/** @param {string} text @returns {Child} */
export const inline = (text) => (parser ? build(parser.parseInline(text.replace(/\s+/g, " "), {})) : text);
