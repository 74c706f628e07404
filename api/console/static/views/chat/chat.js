// The chat keeps no transcript of its own: the address names a session, whose runs are replayed from the gateway.
import { call, get } from "../../api.js";
import { fill, h } from "../../dom.js";
import { formDialog } from "../../forms.js";
import { Refusal, url } from "../../http.js";
import { button, dangerButton, foldedOnPhone, linkButton, row } from "../../widgets.js";
import { composer } from "./composer.js";
import { conversations, titleOf } from "./conversations.js";
import { thread } from "./thread.js";

/** How soon a run that another tab or a bot has started is noticed. */
const POLL_MS = 3000;

/** @param {Route} route */
export async function chat({ id: sessionID, signal }) {
  const path = () => url`/v1/sessions/${sessionID}`;
  const title = h("h1", {}, "New chat");
  const list = conversations(() => sessionID);
  const turns = thread(signal, poll);
  const box = composer(sessionID, signal, async (run) => {
    if (!sessionID) history.pushState(null, "", url`#/chat/${(sessionID = run.session_id)}`);
    await refresh(true);
    turns.scrollToEnd();
  });
  const rename = button("Rename", () => formDialog("Rename conversation", {
    label: "Save", fields: [{ name: "title", label: "Title" }], values: { title: title.textContent },
    submit: (values) => call("PATCH", path(), { title: values.title ?? "" }),
  }, refresh), "small");
  const remove = dangerButton("Delete", "Delete this conversation, with its runs and files?", async () => {
    await call("DELETE", path());
    box.forget();
    location.replace("#/chat");
  });
  const files = button("Files", async () => {
    if (box.awaitsClone()) throw new Error("The repository is cloned when you send the first message. Its files are here after that.");
    if (!sessionID) box.moveTo((sessionID = (await call("POST", "/v1/sessions", {})).id));
    location.hash = url`#/files/${sessionID}`;
  }, "small");
  let latest = 0;
  let seen = "";

  /** A message that waits behind a run changes nothing in the session, so its sender asks for the history outright. */
  async function refresh(hasNewMessage = false) {
    rename.hidden = remove.hidden = !sessionID;
    list.refresh();
    if (!sessionID) return;
    const turn = ++latest;
    /** @type {Session} */
    const session = await get(path());
    if (turn === latest) {
      fill(title, titleOf(session));
      box.follow(session);
    }
    const state = `${session.updated_at} ${session.active_run_id}`;
    if (hasNewMessage || state !== seen) await turns.catchUp(session);
    seen = state;
  }

  /** The list says when the gateway is away, and the next poll tries again. */
  function poll() {
    if (!signal.aborted) refresh().catch((error) => error instanceof Refusal && error.status === 404 && fill(title, "This conversation has been deleted"));
  }

  await refresh();
  const timer = setInterval(() => (signal.aborted ? clearInterval(timer) : document.hidden || poll()), POLL_MS);
  return h("div", { class: "chat" },
    h("aside", {}, linkButton("New chat", "#/chat"), foldedOnPhone("Conversations", list.element, signal)),
    h("section", {}, h("header", { class: "spread" }, title, row(files, rename, remove)), turns.element, box.element));
}
