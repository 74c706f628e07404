import { badge } from "./dom.js";

export const UNKNOWN = "–";
export const ACCESS_LEVELS = ["none", "read", "write", "full"];
const numbers = new Intl.NumberFormat(undefined, { maximumFractionDigits: 9 });
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A figure that was not reported is a dash, never 0. @param {Figure} value */
export const figure = (value) => (value == null ? UNKNOWN : numbers.format(value));

/** @param {string | null | undefined} time */
export const when = (time) => (time ? times.format(new Date(time)) : UNKNOWN);

/** @param {Figure} ms */
export const duration = (ms) => (ms == null ? UNKNOWN : `${(ms / 1000).toFixed(1)} s`);

/** @param {Usage} usage */
export const tokens = ({ input_tokens: input, output_tokens: output }) => (input == null && output == null ? null : (input ?? 0) + (output ?? 0));

/** @param {string} state A run's subtype or status. */
export const outcome = (state) => badge(state, state === "success" ? "good" : state.startsWith("error") ? "bad" : "");

/** @param {unknown} value */
export const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
