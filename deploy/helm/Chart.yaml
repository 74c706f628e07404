apiVersion: v2
name: tollgate
description: The GitHub Copilot CLI agent behind an HTTP/SSE API, metered and budgeted.
type: application
version: 0.1.0
