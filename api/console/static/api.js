// The gateway's API. Keys stay in this tab's sessionStorage and travel only in the Authorization header.

const RECONNECT_MS = { first: 250, longest: 5000 };

export class Refusal extends Error {
  /** @param {number} status @param {{detail?: string, code?: string}} problem */
  constructor(status, problem) {
    super(problem.detail ?? `The gateway answered ${status}.`);
    this.status = status;
    this.code = problem.code;
  }
}

/** @param {Role} role */
export const keyOf = (role) => sessionStorage.getItem(`tollgate.${role}`);

export const signOut = () => sessionStorage.clear();

/** Keeps a key under the role that the gateway accepts it for. @param {string} key */
export async function signIn(key) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key: it has characters that no key has.");
  const headers = { Authorization: `Bearer ${key}` };
  const asTenant = await fetch("/v1/runs?limit=1", { headers });
  if (!asTenant.ok && !(await fetch("/v1/admin/tenants?limit=1", { headers })).ok) throw await refusal(asTenant);
  sessionStorage.setItem(`tollgate.${asTenant.ok ? "tenant" : "admin"}`, key);
}

/** @param {Response} response */
const refusal = async (response) => new Refusal(response.status, await response.json().catch(() => ({})));

/** A template tag that escapes what is put into a URL. @param {TemplateStringsArray} parts @param {string[]} values */
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {string} path @param {Record<string, string>} parameters Empty ones are left out. */
export const withQuery = (path, parameters) => `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

/** @param {string} method @param {string} path @param {unknown} [body] A string is sent as Markdown. @param {AbortSignal} [signal] */
export async function request(method, path, body, signal) {
  const isText = typeof body === "string";
  const headers = {
    Authorization: `Bearer ${keyOf(path.startsWith("/v1/admin/") ? "admin" : "tenant")}`,
    "Content-Type": isText ? "text/markdown" : "application/json",
  };
  const response = await fetch(path, { method, headers, signal, cache: "no-store", body: isText ? body : JSON.stringify(body) });
  if (!response.ok) throw await refusal(response);
  return response;
}

/** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
export async function call(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

/** @param {string} path */
export const get = (path) => call("GET", path);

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
      const response = await request("GET", url`/v1/runs/${runID}/events?after=` + after, undefined, signal);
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
