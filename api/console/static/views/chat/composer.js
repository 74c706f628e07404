// The box in which a message is written. Its draft outlives a reload, and a message that is sent again is run once.
import { call } from "../../api.js";
import { randomText, recall, remember } from "../../credentials.js";
import { fill, h } from "../../dom.js";
import { Refusal, url } from "../../http.js";
import { me } from "../../identity.js";
import { button, fileButton, guarded, problem, row } from "../../widgets.js";
import { chatOptions } from "./options.js";

const MAX_ATTACHMENTS = 10;
const MAX_ATTACHMENT_MIB = 5;
const WHEN_BUSY = [["steer", "Add to this run"], ["queue", "Send after this run"], ["interrupt", "Stop it and send"]];

/** @param {File} file @returns {Promise<{name: string, data: string}>} */
const asAttachment = (file) => new Promise((resolve, reject) => {
  if (file.size > MAX_ATTACHMENT_MIB * 2 ** 20) throw new Error(`“${file.name}” is over ${MAX_ATTACHMENT_MIB} MiB. Upload it under Files instead.`);
  const reader = new FileReader();
  reader.onload = () => resolve({ name: file.name, data: String(reader.result) });
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

function attachmentList() {
  /** @type {{name: string, data: string}[]} */
  let files = [];
  const element = row();
  /** @param {typeof files} latest */
  function set(latest) {
    if (latest.length > MAX_ATTACHMENTS) throw new Error(`A message may have ${MAX_ATTACHMENTS} attachments.`);
    files = latest;
    fill(element, files.map((file) => button(`Remove ${file.name}`, () => set(files.filter((other) => other !== file)), "small")));
  }
  const chooser = fileButton("Attach", async (picked) => set([...files, ...(await Promise.all(picked.map(asAttachment)))]), { multiple: true });
  return { element, chooser, set, files: () => files };
}

/** @param {string} sessionID */
const draftName = (sessionID) => `draft:${me()?.tenant}:${me()?.id}:${sessionID}`;

/** @param {string} sessionID Empty for a new chat. @param {AbortSignal} signal @param {(run: Run, text: string, isSteering: boolean) => Promise<void>} onSent */
export function composer(sessionID, signal, onSent) {
  /** `unanswered` is a request that may have reached the gateway. @type {{text: string, chosen: Record<string, string>, unanswered?: {key: string, body: Values}}} */
  const draft = recall(draftName(sessionID)) ?? { text: "", chosen: {} };
  /** @type {Session | undefined} */
  let session;
  const errors = h("div");
  const prompt = h("textarea", { rows: 2, "aria-label": "Message", placeholder: "Message the agent", "data-focus": true, keydown: onKey, input: save }, draft.text);
  const options = chatOptions(draft.chosen, save, signal);
  const attachments = attachmentList();
  const whenBusy = h("select", { "aria-label": "While the agent works", hidden: true }, WHEN_BUSY.map(([value, label]) => h("option", { value }, label)));
  const send = h("button", { class: "primary", click: guarded(submit, (error) => fill(errors, problem(error))) }, "Send");
  const stop = Object.assign(button("Stop", () => call("POST", url`/v1/runs/${session?.active_run_id ?? ""}/cancel`), "danger"), { hidden: true });

  function save() {
    draft.text = prompt.value;
    remember(draftName(sessionID), draft);
  }

  /** @param {string} id */
  function moveTo(id) {
    remember(draftName(sessionID), null);
    sessionID = id;
    save();
  }

  /** @param {string} text */
  async function newRequest(text) {
    const { access, repository, ...settings } = draft.chosen;
    if (session?.access && access && access !== session.access) await call("PATCH", url`/v1/sessions/${sessionID}`, { access });
    return { key: randomText(), body: {
      ...settings, prompt: text, session_id: sessionID || undefined, access: access || undefined, repository: repository && !sessionID ? { name: repository } : undefined,
      background: true, ask_user: true, when_busy: session?.active_run_id ? whenBusy.value : "queue",
    } };
  }

  async function submit() {
    const text = prompt.value;
    if (!text.trim()) return;
    fill(errors);
    if (draft.unanswered?.body.prompt !== text) {
      if (!(await options.confirm())) return;
      draft.unanswered = await newRequest(text);
      save();
    }
    const { key, body } = draft.unanswered ?? {};
    /** @type {Run} */
    const run = await call("POST", "/v1/runs", { ...body, attachments: attachments.files() }, { "Idempotency-Key": key ?? "" }).catch((error) => {
      // A proxy's 502 or a broken connection does not say whether the run was accepted.
      if (!(error instanceof Refusal && error.code)) throw new Error(`${error.message} Sending this again will not run it twice.`);
      if (error.status < 500) delete draft.unanswered;
      save();
      throw error.code === "idempotency_key_reused" ? new Error("This message has already been sent. Look for it under Conversations.") : error;
    });
    const isSteering = body?.when_busy === "steer";
    delete draft.unanswered;
    // A steering message changes no setting, so the choices wait for the next one.
    if (!isSteering) for (const name of Object.keys(draft.chosen)) delete draft.chosen[name];
    if (prompt.value === text) prompt.value = "";
    attachments.set([]);
    moveTo(run.session_id);
    if (!signal.aborted) await onSent(run, text, isSteering);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send.click();
  }

  document.addEventListener("keydown", ({ key, isComposing, target }) => {
    // In a dialog or a search box, Escape has a meaning of its own.
    if (key === "Escape" && !isComposing && !stop.hidden && !(target instanceof Element && target.closest("dialog, input"))) stop.click();
  }, { signal });

  return {
    element: h("div", { class: "composer stack" }, errors, prompt, attachments.element, options.element,
      h("div", { class: "spread" }, row(attachments.chooser), row(whenBusy, stop, send))),
    moveTo,
    /** @param {Session} latest */
    follow(latest) {
      session = latest;
      options.follow(latest);
      if (!latest.active_run_id && document.activeElement === stop) prompt.focus();
      stop.hidden = whenBusy.hidden = !latest.active_run_id;
    },
  };
}
