// One run's events as a live transcript.
import { call, follow } from "./api.js";
import { Refusal, url } from "./http.js";
import { badge, button, fill, h, keepFocus, problem } from "./dom.js";
import { duration, figure, outcome, pretty } from "./format.js";
import { markdown } from "./markdown.js";

/** @type {Record<string, string>} */
const ACTIVITY = { initializing: "Starting…", queued: "Queued…", cloning: "Cloning…", setup: "Setting up…", pushing: "Pushing…", retrying: "Retrying…", resumed: "Resuming…" };
const AWAITING_APPROVAL = "Waiting for approval";

/** The argument that says most about a call. @param {any} input */
const gist = (input) => pretty(input?.command ?? input?.path ?? input?.pattern ?? input?.url ?? input?.description ?? "");

export class Transcript {
  #body = h("div", { class: "stack" });
  #activity = h("p", { class: "activity", role: "status" }, "Loading…");
  element = h("article", { class: "transcript stack" }, this.#body, this.#activity);
  /** @type {Map<string, {element: HTMLElement, body: HTMLElement, text: string, stale: boolean}>} */
  #messages = new Map();
  /** @type {Map<string, {element: HTMLDetailsElement, state: HTMLElement, inner: HTMLElement}>} */
  #runningTools = new Map();
  /** @type {Set<string>} */
  #workflowAgents = new Set();
  /** Open approvals, with the calls that they hold up. @type {Map<HTMLElement, string | undefined>} */
  #approvals = new Map();

  /** @param {string} runID */
  constructor(runID) {
    this.runID = runID;
  }

  /** Shows the run up to its end. @param {AbortSignal} signal @param {string} answer Shown if its events have expired. */
  async play(signal, answer = "") {
    try {
      const onConnection = (/** @type {boolean} */ connected) => fill(this.#activity, connected ? "Working…" : "Connection lost. Reconnecting…");
      for await (const event of follow(this.runID, signal, onConnection)) this.show(event);
    } catch (error) {
      const expired = error instanceof Refusal && error.status === 410;
      this.#body.append(expired ? h("div", { class: "prose" }, markdown(answer), h("p", { class: "muted" }, "This run's events have expired.")) : problem(error));
    }
    this.#activity.remove();
  }

  /** Unknown types are ignored. @param {AgentMessage} event */
  show(event) {
    const parent = this.#runningTools.get(event.parent_tool_use_id ?? "");
    const into = parent?.inner ?? this.#body;
    if (parent) parent.element.open = true;
    fill(this.#activity, this.#approvals.size ? AWAITING_APPROVAL : ACTIVITY[event.phase ?? ""] ?? "Working…");
    switch (event.type) {
      case "assistant": case "assistant_delta": case "reasoning_delta": return this.#write(event, into);
      case "status": return this.#status(event, into);
      case "tool_use": return this.#startTool(event, into);
      case "tool_result": return this.#finishTool(event);
      case "approval_request": return this.#ask(event);
      case "question": case "user": return into.append(h("p", { class: "step" }, badge(event.user_name ?? event.user ?? event.type), " ", event.text ?? ""));
      case "result": return this.#finish(event);
      case "subagent": case "workflow": return this.#step(event, into);
    }
  }

  /** A workflow's agent has no tool call to appear in, so it gets a card of its own. @param {AgentMessage} event @param {HTMLElement} into */
  #step(event, into) {
    const id = event.tool_use_id ?? "";
    if (id && event.phase === "started" && !this.#runningTools.has(id)) {
      this.#workflowAgents.add(id);
      this.#startTool({ ...event, tool: "agent", input: { description: event.agent } }, into);
    } else if (this.#workflowAgents.delete(id)) {
      this.#finishTool({ ...event, text: event.error ?? "", is_error: event.phase === "failed" });
    } else {
      into.append(h("p", { class: "step" }, badge(event.type), " ", [event.agent, event.phase, event.text, event.error].filter(Boolean).join(" · ")));
    }
  }

  /** @param {AgentMessage} event @param {HTMLElement} into */
  #write(event, into) {
    const isReasoning = event.type === "reasoning_delta";
    const key = `${isReasoning ? "reasoning" : "text"}:${event.message_id}`;
    if (!event.text) return;
    const message = this.#messages.get(key) ?? this.#newMessage(isReasoning, into);
    this.#messages.set(key, message);
    message.text = event.type === "assistant" ? event.text : message.text + event.text;
    if (message.stale) return;
    message.stale = true;
    requestAnimationFrame(() => {
      message.stale = false;
      fill(message.body, markdown(message.text));
    });
  }

  /** @param {boolean} isReasoning @param {HTMLElement} into */
  #newMessage(isReasoning, into) {
    const body = h("div", { class: "prose" });
    const element = isReasoning ? h("details", { class: "muted" }, h("summary", {}, "Reasoning"), body) : body;
    into.append(element);
    return { element, body, text: "", stale: false };
  }

  /** @param {AgentMessage} event @param {HTMLElement} into */
  #status(event, into) {
    if (event.phase === "retrying" || event.phase === "resumed") {
      for (const key of [`text:${event.message_id}`, `reasoning:${event.message_id}`]) {
        this.#messages.get(key)?.element.remove();
        this.#messages.delete(key);
      }
    } else if (event.phase?.endsWith("warning")) {
      into.append(h("p", { class: "notice warn" }, event.text || `Budget ${event.budget} is nearly spent.`));
    }
  }

  /** @param {AgentMessage} event @param {HTMLElement} into */
  #startTool(event, into) {
    const state = h("span", {}, badge("running"));
    const inner = h("div", { class: "stack" }, h("pre", { class: "muted" }, pretty(event.input)));
    const element = h("details", { class: "tool" }, h("summary", {}, h("strong", {}, event.tool), h("code", {}, gist(event.input)), state), inner);
    this.#runningTools.set(event.tool_use_id ?? "", { element, state, inner });
    into.append(element);
  }

  /** @param {AgentMessage} event */
  #finishTool(event) {
    for (const [approval, toolUseID] of this.#approvals) if (toolUseID === event.tool_use_id) this.#close(approval);
    const tool = this.#runningTools.get(event.tool_use_id ?? "");
    if (!tool) return;
    this.#runningTools.delete(event.tool_use_id ?? "");
    const failure = event.denied ? "denied" : event.exit_code ? `exit ${event.exit_code}` : event.is_error && "failed";
    fill(tool.state, failure ? badge(failure, "bad") : badge("done", "good"), event.truncated && badge("cut", "warn"));
    tool.inner.append(h("pre", { tabindex: 0 }, event.text || event.error || "No output."));
  }

  /** An approval stands outside every card, where it cannot be folded away. @param {AgentMessage} event */
  #ask(event) {
    const feedback = h("input", { "aria-label": "Reason for denying", placeholder: "Reason for denying (optional)" });
    const answer = async (/** @type {{approve: boolean, feedback?: string}} */ body) => {
      await call("POST", url`/v1/runs/${this.runID}/approvals/${event.approval_id ?? ""}`, body).catch((error) => {
        if (error.code === "already_answered") this.#close(approval);
        throw error;
      });
      this.#close(approval);
    };
    const deny = button("Deny", () => answer({ approve: false, feedback: feedback.value }));
    feedback.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && deny.click());
    const approval = h("div", { class: "approval notice warn stack", role: "group", "aria-label": "Approval" },
      h("strong", {}, `Allow ${event.tool}?`), h("pre", {}, event.diff ?? pretty(event.input)),
      h("div", { class: "fields" }, button("Approve", () => answer({ approve: true }), "primary"), deny, feedback));
    this.#approvals.set(approval, event.tool_use_id);
    this.#body.append(approval);
    fill(this.#activity, AWAITING_APPROVAL);
  }

  /** @param {HTMLElement} approval */
  #close(approval) {
    keepFocus(approval, this.element);
    approval.remove();
    this.#approvals.delete(approval);
    if (this.#approvals.size === 0) fill(this.#activity, "Working…");
  }

  /** @param {AgentMessage} event */
  #finish(event) {
    for (const approval of this.#approvals.keys()) this.#close(approval);
    for (const tool of this.#runningTools.values()) fill(tool.state, badge("unfinished"));
    if (event.text && this.#messages.size === 0) this.#body.append(h("div", { class: "prose" }, markdown(event.text)));
    if (event.output != null) this.#body.append(h("pre", { tabindex: 0 }, pretty(event.output)));
    if (event.finish_reason === "length") this.#body.append(problem("The answer was cut off by the output cap."));
    if (event.finish_reason === "content_filter") this.#body.append(problem("The model or its provider's content filter ended the answer."));
    if (event.error && event.subtype !== "cancelled") this.#body.append(problem(event.error));
    const figures = [`${figure(event.input_tokens)} in`, `${figure(event.output_tokens)} out`, `${figure(event.credits)} credits`,
      event.estimated_tokens && `${figure(event.estimated_tokens)} estimated tokens`, duration(event.duration_ms)];
    this.#body.append(h("footer", { class: "result" }, outcome(event.subtype ?? "finished"), figures.filter(Boolean).join(" · "),
      h("a", { href: url`#/runs/${this.runID}` }, "Details")));
  }
}
