// One tool call, as a card that opens.
import { diffView, marked } from "../diff.js";
import { fill, h } from "../dom.js";
import { pretty } from "../format.js";
import { badge, codeBlock, notice, preformatted } from "../widgets.js";

/** The argument that says most about a call. @param {any} input */
const gist = (input) => pretty(input?.command ?? input?.path ?? input?.pattern ?? input?.url ?? input?.description ?? "");

/** A call's arguments, with a file's text as a diff. @param {AgentMessage} event @param {number} [most] Lines of it. @returns {Child} */
export function inputView({ input, kind, diff }, most) {
  if (diff) return diffView(diff, most);
  if (kind === "shell" && typeof input?.command === "string") return codeBlock(input.command);
  if (kind === "write" && typeof input?.file_text === "string") return diffView(marked("+", input.file_text), most);
  if (kind === "edit" && typeof input?.old_str === "string") return diffView(marked("-", input.old_str) + marked("+", String(input.new_str ?? "")), most);
  if (kind === "patch") return diffView(pretty(input?.input ?? input), most);
  return input != null && preformatted(pretty(input));
}

export class ToolCall {
  #state = h("span", {}, badge("running"));

  /** @param {AgentMessage} event */
  constructor(event) {
    /** A subagent's events go here. */
    this.inner = h("div", { class: "stack" }, inputView(event));
    this.element = h("details", { class: "tool" },
      h("summary", {}, h("strong", {}, event.tool), event.kind === "mcp" && badge("MCP"), h("code", {}, gist(event.input)), this.#state), this.inner);
  }

  /** @param {AgentMessage} event @param {string} access The run's. */
  finish(event, access) {
    const failure = event.denied ? "denied" : event.exit_code ? `exit ${event.exit_code}` : event.is_error && "failed";
    fill(this.#state, failure ? badge(failure, "bad") : badge("done", "good"), event.truncated && badge("cut", "warn"));
    if (event.type === "tool_result" || event.error) this.inner.append(preformatted(event.text || event.error || "No output."));
    if (event.is_error && access !== "full" && /^Tool '.*' does not exist/.test(event.text ?? "")) {
      this.element.after(notice(`The model asked for a tool that it does not have. This conversation's access is “${access}”, and a higher one gives it more tools.`));
    }
  }

  abandon() {
    fill(this.#state, badge("unfinished"));
  }
}
