// What a run waits for a person to answer: an approval or a question.
import { call } from "../api.js";
import { h } from "../dom.js";
import { url } from "../http.js";
import { markdown } from "../markdown.js";
import { button, muted, notice, row } from "../widgets.js";
import { inputView } from "./toolcall.js";

/** @typedef {(body: object) => Promise<void>} Answer */

/** @param {string} label @param {HTMLElement} sender What Enter presses. */
function textFor(label, sender) {
  return h("input", { "aria-label": label, placeholder: label, keydown: ({ key, isComposing }) => key === "Enter" && !isComposing && sender.click() });
}

/** Nothing is left out of what is to be approved. @param {AgentMessage} event @param {Answer} answer @returns {Child} */
function approval(event, answer) {
  const deny = button("Deny", () => answer({ approve: false, feedback: reason.value }));
  /** @type {HTMLInputElement} */
  const reason = textFor("Reason for denying", deny);
  const grants = (event.session_grants ?? []).map((grant) => (grant === "write" ? "every edit" : grant));
  return [
    h("strong", {}, `Allow ${event.tool}?`), inputView(event, Infinity), event.truncated && notice("This is too long to be shown whole."),
    row(button("Approve", () => answer({ approve: true }), "primary"), grants.length > 0 && button("Always approve", () => answer({ approve: true, scope: "session" })), deny, reason),
    grants.length > 0 && muted(`“Always” allows this for the rest of the conversation: ${grants.join(", ")}`),
  ];
}

/** @param {AgentMessage} event @param {Answer} answer @returns {Child} */
function question(event, answer) {
  const send = button("Answer", () => own.value.trim() && answer({ text: own.value }), "primary");
  /** @type {HTMLInputElement} */
  const own = textFor("Your answer", send);
  return [h("div", { class: "prose" }, markdown(event.text ?? "")), row(event.choices?.map((text) => button(text, () => answer({ text })))), row(own, send)];
}

/** @param {string} runID @param {AgentMessage} event @param {() => void} answered */
export function requestCard(runID, event, answered) {
  const isQuestion = event.type === "question";
  const path = isQuestion ? url`/v1/runs/${runID}/answers/${event.question_id ?? ""}` : url`/v1/runs/${runID}/approvals/${event.approval_id ?? ""}`;
  /** @type {Answer} */
  const answer = (body) => call("POST", path, body).then(answered, (error) => {
    if (error.code === "already_answered") answered();
    throw error;
  });
  return h("div", { class: "request notice warn stack", role: "group", "aria-label": isQuestion ? "Question" : "Approval" }, (isQuestion ? question : approval)(event, answer));
}
