// The playground. It keeps no transcript of its own: the URL names a session, whose runs are replayed from the gateway.
import { call, get, getAll } from "../api.js";
import { url, withQuery } from "../http.js";
import { button, empty, field, fill, h, problem, region, select } from "../dom.js";
import { ACCESS_LEVELS, when } from "../format.js";
import { Transcript } from "../transcript.js";

const CONVERSATIONS_PER_PAGE = 20;
/** The first prompts of sessions, which never change. @type {Map<string, string>} */
const titles = new Map();

/** @param {Session} session @param {boolean} isCurrent */
function conversationLink(session, isCurrent) {
  const title = h("span", {}, titles.get(session.id) ?? session.conversation ?? session.id);
  if (!titles.has(session.id)) {
    get(url`/v1/sessions/${session.id}/messages?limit=1`).then((/** @type {Page<HistoryMessage>} */ { data: [first] }) => {
      if (first?.text) titles.set(session.id, (title.textContent = first.text.slice(0, 80)));
    }, () => { /* Its id will do. */ });
  }
  return h("a", { href: url`#/chat/${session.id}`, "aria-current": isCurrent && "page" }, title, h("small", {}, when(session.created_at)));
}

/** @param {string} currentID @returns {Promise<Child>} */
async function conversationLinks(currentID, cursor = "") {
  /** @type {Page<Session>} */
  const { data, next_cursor: next } = await get(withQuery("/v1/sessions", { limit: String(CONVERSATIONS_PER_PAGE), cursor }));
  /** @type {HTMLElement} */
  const older = h("div", { class: "stack" }, next && button("Older", async () => fill(older, await conversationLinks(currentID, next))));
  return data.length ? [data.map((session) => conversationLink(session, session.id === currentID)), older] : empty("None yet.");
}

/** A session's pickers start from its latest run. @param {Run | undefined} latest */
function pickers(latest) {
  const model = select("model", [...new Set(["", latest?.model ?? ""])], latest?.model);
  const agent = select("agent", [...new Set(["", latest?.agent ?? ""])], latest?.agent, "None");
  const access = select("access", ["", ...ACCESS_LEVELS], latest?.access);
  const approval = select("approval", [...(latest ? [""] : []), "auto", "ask"], "", "As before");
  access.disabled = Boolean(latest);
  const loaded = get("/v1/models").then((/** @type {Page<{id: string}>} */ { data }) => {
    for (const { id } of data) {
      const [picker, value] = id.startsWith("agent/") ? [agent, id.slice("agent/".length)] : [model, id];
      if (![...picker.options].some((option) => option.value === value)) picker.add(new Option(value));
    }
  });
  return {
    loaded,
    access,
    element: [field("Model", model), field("Agent", agent), field("Access", access), field("Approval", approval)],
    values: () => ({ model: model.value, agent: agent.value, approval: approval.value || undefined, access: (!access.disabled && access.value) || undefined }),
  };
}

/** Keeps the end in view while content grows, unless the reader has scrolled up. @param {HTMLElement} content @param {AbortSignal} signal */
function scroller(content, signal) {
  const element = h("div", { class: "thread", tabindex: 0, role: "region", "aria-label": "Messages" }, content);
  let lastTop = 0;
  const observer = new ResizeObserver(() => {
    if (element.scrollTop >= lastTop - 120) element.scrollTop = element.scrollHeight;
    lastTop = element.scrollHeight - element.clientHeight;
  });
  observer.observe(content);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return element;
}

/** @param {Route} route */
export async function chat({ id: sessionID, signal }) {
  /** @type {[HistoryMessage[], Run[]]} */
  const [messages, [latest]] = sessionID
    ? await Promise.all([getAll(url`/v1/sessions/${sessionID}/messages`), get(url`/v1/runs?limit=1&session_id=${sessionID}`).then((page) => page.data)])
    : [[], []];
  const settings = pickers(latest);
  const conversations = region(() => conversationLinks(sessionID));
  const welcome = h("div", { class: "welcome" }, h("h1", {}, "What should the agent do?"),
    h("p", { class: "muted" }, "Runs here are metered and budgeted like any other."));
  const turns = h("div", { class: "stack" }, welcome);
  const thread = scroller(turns, signal);
  const errors = h("div");
  const prompt = h("textarea", { rows: 2, "aria-label": "Message", placeholder: "Message the agent", "data-focus": true, keydown: onKey });
  const send = button("Send", submit, "primary");
  const stop = button("Stop", () => call("POST", url`/v1/runs/${activeRunID}/cancel`), "danger");
  let activeRunID = "";

  /** @param {string} runID Empty when nothing runs. */
  function setActive(runID) {
    activeRunID = runID;
    if (document.activeElement === send || document.activeElement === stop) prompt.focus();
    send.hidden = Boolean(runID);
    stop.hidden = !runID;
  }

  /** @param {string} runID @param {string} question @param {string} [answer] */
  async function showTurn(runID, question, answer) {
    const transcript = new Transcript(runID);
    welcome.remove();
    turns.append(h("p", { class: "prompt" }, question), transcript.element);
    await transcript.play(signal, answer);
    if (activeRunID === runID) setActive("");
  }

  async function submit() {
    const text = prompt.value;
    if (!text.trim() || activeRunID) return;
    fill(errors);
    /** @type {Run | void} */
    const run = await call("POST", "/v1/runs", { prompt: text, session_id: sessionID || undefined, background: true, ...settings.values() })
      .catch((error) => fill(errors, problem(error)));
    if (!run || signal.aborted) return;
    if (prompt.value === text) prompt.value = "";
    if (!sessionID) {
      sessionID = run.session_id;
      history.pushState(null, "", url`#/chat/${sessionID}`);
      conversations.refresh();
    }
    Object.assign(settings.access, { value: run.access, disabled: true });
    setActive(run.id);
    showTurn(run.id, text);
    thread.scrollTop = thread.scrollHeight;
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send.click();
  }

  settings.loaded.catch((error) => fill(errors, problem(error)));
  setActive(latest && latest.status !== "finished" ? latest.id : "");
  const answers = new Map(messages.filter(({ role }) => role === "assistant").map(({ run_id, text }) => [run_id, text]));
  for (const { role, run_id, text } of messages) if (role === "user") showTurn(run_id, text, answers.get(run_id));

  const wide = matchMedia("(min-width: 861px)");
  const list = h("details", { open: wide.matches }, h("summary", {}, "Conversations"), conversations.element);
  wide.addEventListener("change", () => (list.open = wide.matches), { signal });
  document.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && activeRunID && stop.click(), { signal });

  return h("div", { class: "chat" },
    h("aside", {}, h("a", { class: "button", href: "#/chat" }, "New chat"), list),
    h("section", {}, thread, h("div", { class: "composer stack" }, errors, prompt, h("div", { class: "fields" }, settings.element, send, stop))));
}
