import { h } from "../dom.js";

/** The message that started a run, with the names of its files. @param {HistoryMessage} message */
export const promptView = ({ text, attachments }) => h("p", { class: "prompt", tabindex: 0 }, text,
  attachments && h("small", {}, `\nAttached: ${attachments.map((name) => name || "a file").join(", ")}`));
