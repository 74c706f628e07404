import { call, get, getAll } from "../api.js";
import { url, withQuery } from "../http.js";
import { button, card, field, h, page, region, select, stats, table } from "../dom.js";
import { UNKNOWN, duration, figure, outcome, tokens, when } from "../format.js";
import { Transcript } from "../transcript.js";

/** @param {Route} route */
export const runs = (route) => (route.id ? detail(route) : list());

function list() {
  const status = select("status", ["", "queued", "running", "waiting", "finished"], "", "Any");
  const user = h("input", { type: "search", placeholder: "Any" });
  let cursor = "";
  const rows = region(async () => {
    /** @type {Page<Run>} */
    const { data, next_cursor: next } = await get(withQuery("/v1/runs", { status: status.value, user: user.value, cursor }));
    return [
      table(["Started", "Outcome", "Answer", "User", "Model", "Tokens", "Credits", "Time"], data.map((run) => [
        h("a", { href: url`#/runs/${run.id}` }, when(run.created_at)), outcome(run.subtype ?? run.status),
        h("span", { class: "clip" }, run.text.slice(0, 200)), run.user || UNKNOWN, run.model,
        figure(tokens(run)), figure(run.credits), duration(run.duration_ms),
      ]), "No runs match."),
      h("div", { class: "fields" }, cursor && button("Newest", () => show("")), next && button("Older", () => show(next))),
    ];
  });
  /** @param {string} from @returns {Promise<void>} */
  function show(from) {
    cursor = from;
    return rows.refresh();
  }
  for (const filter of [status, user]) filter.addEventListener("change", () => show(""));
  return page("Runs", [field("Status", status), field("User", user), button("Refresh", () => show(""))], card("", rows.element));
}

/** @param {Run} run */
const facts = (run) => stats([
  ["Outcome", outcome(run.subtype ?? run.status)], ["Model", run.model], ["Agent", run.agent || UNKNOWN], ["User", run.user || UNKNOWN],
  ["Access", run.access], ["Tokens", figure(tokens(run))], ["Credits", figure(run.credits)],
]);

/** @param {Route} route */
async function detail({ id, signal }) {
  const path = url`/v1/runs/${id}`;
  /** @type {Run} */
  const run = await get(path);
  /** @type {HistoryMessage[]} */
  const messages = await getAll(url`/v1/sessions/${run.session_id}/messages`);
  const prompt = messages.find((message) => message.run_id === id && message.role === "user");
  const summary = region(async () => facts(await get(path)));
  const stop = button("Stop", () => call("POST", `${path}/cancel`), "danger");
  const transcript = new Transcript(id);
  stop.hidden = run.status === "finished";
  transcript.play(signal, run.text).then(() => {
    if (!stop.hidden && !signal.aborted) summary.refresh();
    stop.hidden = true;
  });
  return page("Run", [stop, h("a", { class: "button", href: url`#/chat/${run.session_id}` }, "Open in chat")],
    h("p", { class: "muted" }, `${id} · ${when(run.created_at)}`), summary.element,
    card("", prompt && h("p", { class: "prompt" }, prompt.text), transcript.element));
}
