"""A client for Tollgate. `tollgate.types` has the types of its requests, answers and events."""

from ._async import AsyncTollgate
from ._errors import APIError, BudgetError, BusyError, ConnectionFailed, RunError, TollgateError
from ._sync import Tollgate
from ._tools import Tool

__all__ = ["APIError", "AsyncTollgate", "BudgetError", "BusyError", "ConnectionFailed", "RunError", "Tollgate", "TollgateError", "Tool"]
