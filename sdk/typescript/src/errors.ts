import type { EventOf, Problem } from "./types.js";

/** The base of this package's errors. */
export class TollgateError extends Error {
  override name = "TollgateError";
}

/** The gateway could not be reached, or a stream kept breaking, for all of `retryForMs`. */
export class ConnectionError extends TollgateError {
  override name = "ConnectionError";
}

/** The gateway refused a request. Match on `code`. */
export class APIError extends TollgateError {
  override name = "APIError";
  readonly status: number;
  readonly code: string;

  constructor(
    readonly problem: Problem,
    readonly retryAfterMs = 0,
  ) {
    super(`${problem.status} ${problem.code}: ${problem.detail}`);
    this.status = problem.status;
    this.code = problem.code;
  }
}

/** A budget is used up: see `problem.budget` and `problem.resets_at`. */
export class BudgetError extends APIError {
  override name = "BudgetError";
}

/** The session has a run: see `problem.run_id`. */
export class BusyError extends APIError {
  override name = "BusyError";
}

/** A run ended in an error: see `result.subtype`. */
export class RunError extends TollgateError {
  override name = "RunError";

  constructor(readonly result: EventOf<"result">) {
    super(`${result.subtype}: ${result.error ?? ""}`);
  }
}

export function errorOf(response: Response, body: string): APIError {
  const problem = problemIn(response, body);
  const Class = problem.code === "budget_exhausted" ? BudgetError : problem.code === "session_busy" ? BusyError : APIError;
  return new Class(problem, Number(response.headers.get("Retry-After")) * 1000 || 0);
}

function problemIn({ headers, status, statusText }: Response, body: string): Problem {
  if (headers.get("Content-Type")?.startsWith("application/problem+json")) return JSON.parse(body) as Problem;
  // A proxy answered, not the gateway.
  return { type: "about:blank", title: statusText, status, code: "http_error", detail: body.slice(0, 500) };
}
