// Requests to the gateway, with no credential of their own, and their failures in plain words.

export class Refusal extends Error {
  /** @param {number} status @param {{detail?: string, code?: string}} problem */
  constructor(status, problem) {
    super(problem.detail ?? `The gateway is not available (HTTP ${status}). Try again in a moment.`);
    this.status = status;
    this.code = problem.code;
  }
}

/** @param {string} path @param {RequestInit} init */
export async function send(path, init = {}) {
  const response = await fetch(path, { cache: "no-store", ...init }).catch((error) => {
    throw init.signal?.aborted ? error : new Error("The gateway did not answer. Check your connection and try again.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  // The routes that OpenAI's clients call answer in OpenAI's shape.
  throw new Refusal(response.status, body.error ? { detail: body.error.message, code: body.error.code } : body);
}

/** A template tag that escapes what is put into a URL. @param {TemplateStringsArray} parts @param {string[]} values */
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {string} path @param {Record<string, string | null | undefined>} parameters Empty ones are left out. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return query.size ? `${path}?${query}` : path;
}
