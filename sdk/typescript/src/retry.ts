import { APIError, ConnectionError } from "./errors.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

/** Paces the tries of one request, for a time that starts at its first failure. */
export class Retry {
  #deadline: number | undefined;
  #pause = FIRST_PAUSE_MS;

  constructor(
    private readonly forMs: number,
    private readonly repeatable: boolean,
    private readonly signal?: AbortSignal,
  ) {}

  reset(): void {
    this.#deadline = undefined;
    this.#pause = FIRST_PAUSE_MS;
  }

  /** Waits until the next try is due, or throws the error if there is to be none. */
  async after(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    this.#deadline ??= performance.now() + this.forMs;
    // The jitter keeps the clients of one replica from all coming back at once.
    const wait = Math.max(this.#pause * (0.5 + Math.random() / 2), error instanceof APIError ? error.retryAfterMs : 0);
    if (!this.#mayPass(error) || performance.now() + wait > this.#deadline) throw error;
    this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE_MS);
    await sleep(wait, this.signal);
    this.signal?.throwIfAborted();
  }

  #mayPass(error: unknown): boolean {
    if (!(error instanceof APIError)) return this.repeatable && error instanceof ConnectionError;
    // Only after a 429 is it certain that nothing was done.
    return error.status === 429 || (this.repeatable && [502, 503, 504].includes(error.status));
  }
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}
