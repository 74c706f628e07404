import httpx

from .types import Problem, ResultEvent


class TollgateError(Exception):
    """The base of this package's errors."""


class ConnectionFailed(TollgateError):
    """The gateway could not be reached, or a stream kept breaking, for all of `retry_for`."""


class APIError(TollgateError):
    """The gateway refused a request. Match on `code`."""

    def __init__(self, problem: Problem, retry_after: float = 0) -> None:
        super().__init__(problem, retry_after)
        self.problem, self.retry_after = problem, retry_after
        self.status, self.code = problem["status"], problem["code"]

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.problem['detail']}"


class BudgetError(APIError):
    """A budget is used up: see `problem["budget"]` and `problem["resets_at"]`."""


class BusyError(APIError):
    """The session has a run: see `problem["run_id"]`."""


class RunError(TollgateError):
    """A run ended in an error: see `result["subtype"]`."""

    def __init__(self, result: ResultEvent) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result['subtype']}: {self.result.get('error', '')}"


def error_of(response: httpx.Response) -> APIError:
    problem: Problem
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        problem = response.json()
    else:  # A proxy answered, not the gateway.
        problem = Problem(type="about:blank", title=response.reason_phrase, status=response.status_code, code="http_error", detail=response.text[:500])
    seconds = response.headers.get("Retry-After", "")
    kind = {"budget_exhausted": BudgetError, "session_busy": BusyError}.get(problem["code"], APIError)
    return kind(problem, int(seconds) if seconds.isdecimal() else 0)
