import { createParser } from "eventsource-parser";
import { ConnectionError, errorOf, TollgateError } from "./errors.js";
import { Retry } from "./retry.js";
import type { Event } from "./types.js";

/** The gateway writes to a quiet stream this often. */
const HEARTBEAT_MS = 15_000;

export interface Options {
  /** The gateway's address, with no `/v1`. */
  url: string;
  /** A tenant's API key or a browser token. A function is asked before each try, so it can renew a token. */
  key: string | (() => string | Promise<string>);
  /** How long to go on retrying after a failure. Default: 60,000. */
  retryForMs?: number;
  /** The silence after which a connection counts as lost. Default: 45,000, which is three heartbeats. */
  timeoutMs?: number;
  fetch?: typeof fetch;
}

export interface RequestOptions {
  /** Sent as JSON, unless it is a Blob. */
  body?: unknown;
  query?: Record<string, string | number | undefined>;
  idempotencyKey?: string;
  /** Whether sending it twice does no harm. Default: true, but for a POST with no `idempotencyKey`. */
  repeatable?: boolean;
  signal?: AbortSignal;
}

export interface Call extends RequestOptions {
  method: string;
  path: string;
}

/** Fills in a path, so that a slash or a question mark in an id stays part of it. */
export function route(parts: TemplateStringsArray, ...ids: string[]): string {
  return String.raw(parts, ...ids.map((id) => {
    if (["", ".", ".."].includes(id)) throw new TollgateError(`"${id}" is not an id or a file's path`);
    return encodeURIComponent(id);
  }));
}

export function eventsAfter(runId: string, after: number, signal?: AbortSignal): Call {
  return { method: "GET", path: route`/v1/runs/${runId}/events`, query: { after }, signal };
}

/** Sends requests and reads streams, and tries again when that is safe. */
export class Transport {
  readonly #options: Options;

  constructor(options: Options) {
    if (!/^https?:\/\//.test(options.url)) throw new TollgateError(`url must start with http:// or https://, and is "${options.url}"`);
    if (!options.key) throw new TollgateError("key is missing: give a tenant's API key or a browser token");
    this.#options = options;
  }

  async read(call: Call): Promise<Blob> {
    const retry = this.#retry(call);
    for (;;) {
      try {
        return await join(this.#chunks(call));
      } catch (error) {
        await retry.after(error);
      }
    }
  }

  /** Yields a run's events up to its result. After a break it asks for those that follow the last one. */
  async *events(call: Call): AsyncGenerator<Event, void> {
    const retry = this.#retry(call);
    for (;;) {
      const opened = performance.now();
      try {
        const lines: string[] = [];
        const parser = createParser({ onEvent: ({ data }) => lines.push(data) });
        const decoder = new TextDecoder();
        const chunks = this.#chunks(call, "text/event-stream");
        try {
          for (;;) {
            const chunk = await chunks.next();
            if (chunk.done && chunk.value === 204) return;
            if (chunk.done) throw new ConnectionError("the stream ended before the run's result");
            if (performance.now() - opened >= HEARTBEAT_MS) retry.reset();
            parser.feed(decoder.decode(chunk.value, { stream: true }));
            for (const line of lines.splice(0)) {
              const event = JSON.parse(line) as Event;
              call = eventsAfter(event.run_id, event.seq, call.signal);
              retry.reset();
              call.signal?.throwIfAborted();
              yield event;
              if (event.type === "result") return;
            }
          }
        } finally {
          await chunks.return(0);
        }
      } catch (error) {
        await retry.after(error);
      }
    }
  }

  #retry({ method, idempotencyKey, repeatable, signal }: Call): Retry {
    return new Retry(this.#options.retryForMs ?? 60_000, repeatable ?? (method !== "POST" || Boolean(idempotencyKey)), signal);
  }

  /** Makes one try: yields the response's body, and returns its status. */
  async *#chunks(call: Call, mediaType = ""): AsyncGenerator<Uint8Array<ArrayBuffer>, number> {
    const { fetch: send = fetch, timeoutMs = 45_000 } = this.#options;
    const [url, init] = await this.#build(call);
    const connection = new AbortController();
    const signal = call.signal ? AbortSignal.any([call.signal, connection.signal]) : connection.signal;
    const inTime = async <T>(step: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => connection.abort(new Error(`nothing came for ${timeoutMs} ms`)), timeoutMs);
      try {
        return await step;
      } catch (cause) {
        throw new ConnectionError(`${call.method} ${url}: ${String(cause)}`, { cause });
      } finally {
        clearTimeout(timer);
      }
    };
    try {
      const response = await inTime(send(url, { ...init, signal }));
      if (!response.ok) throw errorOf(response, await inTime(response.text()));
      if (response.status === 204 || !response.body) return response.status;
      const got = response.headers.get("Content-Type") ?? "";
      if (!got.startsWith(mediaType)) throw new TollgateError(`${url} answered with "${got}", not ${mediaType}`);
      const reader = response.body.getReader();
      for (;;) {
        const { done, value } = await inTime(reader.read());
        if (done) return response.status;
        yield value;
      }
    } finally {
      connection.abort();
    }
  }

  async #build({ method, path, query = {}, body, idempotencyKey }: Call): Promise<[string, RequestInit]> {
    const { url: base, key } = this.#options;
    const url = new URL(base.replace(/\/+$/, "") + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
    const headers = new Headers({ Authorization: `Bearer ${typeof key === "string" ? key : await key()}` });
    if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);
    if (body === undefined || body instanceof Blob) return [url.href, { method, headers, body }];
    headers.set("Content-Type", "application/json");
    return [url.href, { method, headers, body: JSON.stringify(body) }];
  }
}

async function join(chunks: AsyncIterable<Uint8Array<ArrayBuffer>>): Promise<Blob> {
  const parts = [];
  for await (const chunk of chunks) parts.push(chunk);
  return new Blob(parts);
}
