// The gateway's API, as whoever has signed in.
import { headersFor, slotFor } from "./credentials.js";
import { Refusal, send, url, withQuery } from "./http.js";

const RECONNECT_MS = { first: 250, longest: 5000 };

/**
 * @param {string} method @param {string} path
 * @param {unknown} [body] A string is sent as Markdown, a Blob as it is, and anything else as JSON.
 * @param {{signal?: AbortSignal, headers?: Record<string, string>}} options
 */
export async function request(method, path, body, { signal, headers } = {}) {
  const type = typeof body === "string" ? "text/markdown" : body instanceof Blob ? "application/octet-stream" : "application/json";
  const payload = typeof body === "string" || body instanceof Blob ? body : JSON.stringify(body);
  try {
    return await send(path, { method, signal, body: payload, headers: { ...(await headersFor(slotFor(path))), "Content-Type": type, ...headers } });
  } catch (error) {
    if (error instanceof Refusal && (error.status === 401 || ["no_role", "tenant_suspended"].includes(error.code ?? ""))) dispatchEvent(new Event("credentialrefused"));
    throw error;
  }
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {Record<string, string>} [headers] @returns {Promise<any>} */
export async function call(method, path, body, headers) {
  const response = await request(method, path, body, { headers });
  return response.status === 204 ? null : response.json();
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/** Saves an answer as a file. A plain link could not send the credential. @param {string} path @param {string} filename */
export async function download(path, filename) {
  const content = await (await request("GET", path)).blob();
  // With another type, a page from a workspace could be opened in the gateway's own origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Every page of a list. @param {string} path @returns {Promise<any[]>} */
export async function getAll(path) {
  const items = [];
  let cursor = "";
  do {
    const page = await get(withQuery(path, { limit: "1000", cursor }));
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** @param {ReadableStream<BufferSource>} body @returns {AsyncGenerator<AgentMessage>} */
async function* readEvents(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
  }
}

/**
 * Yields each of a run's events once, up to its result. A lost connection resumes after the last seq.
 * @param {string} runID @param {AbortSignal} signal @param {(connected: boolean) => void} onConnection
 */
export async function* follow(runID, signal, onConnection) {
  let after = 0;
  for (let pause = RECONNECT_MS.first; ; pause = Math.min(pause * 2, RECONNECT_MS.longest)) {
    try {
      const response = await request("GET", url`/v1/runs/${runID}/events?after=` + after, undefined, { signal });
      onConnection(true);
      if (response.status === 204 || !response.body) return;
      for await (const event of readEvents(response.body)) {
        after = event.seq;
        pause = RECONNECT_MS.first;
        yield event;
        if (event.type === "result") return;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 500 && error.status !== 429) throw error;
    }
    onConnection(false);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
