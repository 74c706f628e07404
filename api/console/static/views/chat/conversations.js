// The list beside the chat: latest activity first, with search.
import { get } from "../../api.js";
import { recall, remember } from "../../credentials.js";
import { fill, h, keepFocus } from "../../dom.js";
import { when } from "../../format.js";
import { url, withQuery } from "../../http.js";
import { personal } from "../../identity.js";
import { badge, button, empty, problem } from "../../widgets.js";

const PAGE = 20;
const MOST = 1000;

/** @param {Session} session */
export const titleOf = (session) => session.title || session.conversation || "Untitled";

/** @param {() => string} currentID */
export function conversations(currentID) {
  const list = h("div", { class: "conversations" });
  // The search outlives the view, so that one result after another can be opened.
  const searchName = personal("search");
  const search = h("input", { type: "search", value: recall(searchName) ?? "", "aria-label": "Search conversations", placeholder: "Search", input: refresh });
  let limit = PAGE;
  let latest = 0;
  let drawn = "";

  /** @param {Session} session */
  const link = (session) => h("a", { href: url`#/chat/${session.id}`, "aria-current": session.id === currentID() && "page" }, h("span", {}, titleOf(session)),
    h("small", {}, session.waiting ? badge("Waiting for you", "warn") : session.active_run_id ? badge("Running") : when(session.updated_at)));

  /** @param {Page<Session>} page @returns {Child} */
  const draw = ({ data, next_cursor: next }) => data.length === 0 ? empty(search.value ? "None match." : "None yet.") : [
    data.map(link),
    next && limit < MOST && button("Older", () => {
      limit = Math.min(limit * 2, MOST);
      return refresh();
    }),
  ];

  async function refresh() {
    const turn = ++latest;
    remember(searchName, search.value || null);
    const content = h("div", {}, await get(withQuery("/v1/sessions", { order: "activity", q: search.value.trim(), limit: String(limit) })).then(draw, problem));
    // Most refreshes find nothing new, and must not take the keyboard's place away.
    if (turn !== latest || content.innerHTML === drawn) return;
    drawn = content.innerHTML;
    keepFocus(list, list);
    fill(list, [...content.childNodes]);
  }

  return { element: h("div", { class: "stack" }, search, list), refresh };
}
