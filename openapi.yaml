openapi: 3.0.3
info:
  title: Tollgate
  version: "1"
  description: |
    The GitHub Copilot CLI agent behind an HTTP/SSE API, metered and budgeted.

    A body is read as JSON whatever its Content-Type. An unknown or mistyped field or query parameter is a 400
    that names it. Another tenant's object is a 404. Errors are RFC 9457 problems with a stable `code`.
security:
  - tenantKey: []
tags:
  - name: Runs
  - name: Usage
  - name: Credentials
  - name: Admin
  - name: Service
paths:
  /v1/runs:
    post:
      tags: [Runs]
      operationId: createRun
      summary: Start a run
      description: |
        Streams the run's AgentMessages. With `stream: false` it answers with the finished run, whatever its subtype;
        with `background: true`, at once. Refusals cost nothing: 402 `budget_exhausted`, 403 `model_not_allowed`,
        `access_not_allowed` or `github_token_required`, 409 `session_busy` or
        `access_mismatch`, 413 `prompt_too_large`, 422 `idempotency_key_reused` or `sandbox_unavailable`,
        429 `too_many_runs` or `rate_limited`, 503 `provider_unavailable`, `database_unavailable` or `shutting_down`.
      parameters:
        - name: Idempotency-Key
          in: header
          description: The same key and body replay the first run. With another body it is a 422.
          schema: {type: string, maxLength: 256}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RunRequest"}
      responses:
        "200":
          description: The stream, or the finished run.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/EventStream"}
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "202": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [Runs]
      operationId: listRuns
      summary: List runs, newest first
      parameters:
        - {name: session_id, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/User"
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of runs.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/List"
                  - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}:
    parameters: [$ref: "#/components/parameters/ID"]
    get:
      tags: [Runs]
      operationId: getRun
      summary: Get a run
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}/events:
    parameters: [$ref: "#/components/parameters/ID"]
    get:
      tags: [Runs]
      operationId: getRunEvents
      summary: Stream or replay a run's events
      description: A cursor that is not one of the run's seqs is a 400 `invalid_cursor`. Expired events are a 410.
      parameters:
        - {name: after, in: query, description: Start after this seq., schema: {type: integer, minimum: 0}}
        - {name: Last-Event-ID, in: header, description: "The same, and it wins over `after`.", schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: The events, up to the result.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/EventStream"}
        "204": {description: The run has finished and nothing is left.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}/cancel:
    parameters: [$ref: "#/components/parameters/ID"]
    post:
      tags: [Runs]
      operationId: cancelRun
      summary: Cancel a run
      description: 202 if the run was asked to stop, 200 if it had finished. What it has used is still charged.
      responses:
        "200": {$ref: "#/components/responses/Run"}
        "202": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      tags: [Usage]
      operationId: getUsage
      summary: Sum the tenant's usage
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/GroupBy"
        - $ref: "#/components/parameters/Format"
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage/calls:
    get:
      tags: [Usage]
      operationId: listLedger
      summary: The tenant's ledger, latest `at` first
      description: >-
        As CSV it is every matching entry, not one page.
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/User"
        - {name: run_id, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Format"
      responses:
        "200": {$ref: "#/components/responses/Ledger"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/users/{user}/github-token:
    parameters: [{name: user, in: path, required: true, schema: {type: string}}]
    put:
      tags: [Credentials]
      operationId: putUserToken
      summary: Store an end user's GitHub token
      description: >-
        Runs of that user under a `github` provider use it in place of the tenant's. It is encrypted and never returned.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UserToken"}
      responses:
        "204": {description: Stored.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Credentials]
      operationId: deleteUserToken
      summary: Forget an end user's GitHub token
      responses:
        "204": {description: Forgotten.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/models:
    get:
      tags: [Runs]
      operationId: listModels
      summary: The models that the tenant may use
      description: >-
        The provider's own list, within `allowed_models`. If the provider has none to give, the models that are configured.
      parameters:
        - $ref: "#/components/parameters/User"
      responses:
        "200":
          description: In OpenAI's shape.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModelList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/budgets:
    get:
      tags: [Usage]
      operationId: getBudgets
      summary: The tenant's budgets in their current windows
      parameters: [$ref: "#/components/parameters/User"]
      responses:
        "200": {$ref: "#/components/responses/Budgets"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants:
    post:
      tags: [Admin]
      operationId: createTenant
      summary: Create a tenant
      security: [adminKey: []]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {type: object, required: [id], properties: {id: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}}}
                - $ref: "#/components/schemas/TenantChange"
      responses:
        "201": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [Admin]
      operationId: listTenants
      summary: List tenants
      security: [adminKey: []]
      parameters: [$ref: "#/components/parameters/Cursor", $ref: "#/components/parameters/Limit"]
      responses:
        "200":
          description: A page of tenants.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/List"
                  - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/Tenant"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}:
    parameters: [$ref: "#/components/parameters/ID"]
    get:
      tags: [Admin]
      operationId: getTenant
      summary: Get a tenant
      security: [adminKey: []]
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      tags: [Admin]
      operationId: patchTenant
      summary: Change a tenant's settings
      description: >-
        A field that is left out stays as it is; null restores its default.
      security: [adminKey: []]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TenantChange"}
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/suspend:
    parameters: [$ref: "#/components/parameters/ID"]
    post:
      tags: [Admin]
      operationId: suspendTenant
      summary: Suspend a tenant
      description: >-
        Its keys get 403 `tenant_suspended`, and its runs are cancelled.
      security: [adminKey: []]
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/unsuspend:
    parameters: [$ref: "#/components/parameters/ID"]
    post:
      tags: [Admin]
      operationId: unsuspendTenant
      summary: Lift a suspension
      security: [adminKey: []]
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/keys:
    parameters: [$ref: "#/components/parameters/ID"]
    post:
      tags: [Admin]
      operationId: createKey
      summary: Issue an API key
      description: The key is returned this once. Only its hash is stored.
      security: [adminKey: []]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {$ref: "#/components/schemas/Label"}
                expires_at: {type: string, format: date-time, nullable: true}
      responses:
        "201":
          description: The new key.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [Admin]
      operationId: listKeys
      summary: List a tenant's keys, newest first
      security: [adminKey: []]
      parameters:
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of keys.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/List"
                  - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/keys/{key_id}:
    parameters: [$ref: "#/components/parameters/ID", {name: key_id, in: path, required: true, schema: {type: string}}]
    patch:
      tags: [Admin]
      operationId: patchKey
      summary: Change a key's name or expiry
      security: [adminKey: []]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/KeyChange"}
      responses:
        "200":
          description: The key.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Admin]
      operationId: revokeKey
      summary: Revoke a key
      security: [adminKey: []]
      responses:
        "204": {description: Revoked on every replica.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/budgets:
    parameters: [$ref: "#/components/parameters/ID"]
    get:
      tags: [Admin]
      operationId: listTenantBudgets
      summary: A tenant's budgets
      security: [adminKey: []]
      parameters: [$ref: "#/components/parameters/User"]
      responses:
        "200": {$ref: "#/components/responses/Budgets"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/budgets/{name}:
    parameters: [$ref: "#/components/parameters/ID", $ref: "#/components/parameters/Name"]
    put:
      tags: [Admin]
      operationId: putBudget
      summary: Create or change a budget
      description: It counts what its current window has already spent.
      security: [adminKey: []]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/BudgetSpec"}
      responses:
        "200":
          description: The budget.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Budget"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Admin]
      operationId: deleteBudget
      summary: Delete a budget
      security: [adminKey: []]
      responses:
        "204": {description: Deleted. The ledger is unchanged.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/tenants/{id}/adjustments:
    parameters: [$ref: "#/components/parameters/ID"]
    post:
      tags: [Admin]
      operationId: adjust
      summary: Correct a tenant's usage
      security: [adminKey: []]
      parameters:
        - {name: Idempotency-Key, in: header, description: A repeat returns the first entry., schema: {type: string, maxLength: 256}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Adjustment"}
      responses:
        "201":
          description: The new entry.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LedgerEntry"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/usage:
    get:
      tags: [Admin]
      operationId: getAllUsage
      summary: Sum usage across tenants
      security: [adminKey: []]
      parameters:
        - {name: tenant, in: query, description: "One tenant. Default: all.", schema: {type: string}}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/GroupBy"
        - $ref: "#/components/parameters/Format"
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/usage/calls:
    get:
      tags: [Admin]
      operationId: listAllLedger
      summary: The ledger across tenants
      security: [adminKey: []]
      parameters:
        - {name: tenant, in: query, description: "One tenant. Default: all.", schema: {type: string}}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/User"
        - {name: run_id, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Format"
      responses:
        "200": {$ref: "#/components/responses/Ledger"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/usage/verify:
    post:
      tags: [Admin]
      operationId: verifyUsage
      summary: Check the counters against the ledger
      security: [adminKey: []]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/VerifyRequest"}
      responses:
        "200":
          description: What differs.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Verification"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/audit:
    get:
      tags: [Admin]
      operationId: listAudit
      summary: Admin changes, newest first
      security: [adminKey: []]
      parameters:
        - {name: tenant, in: query, description: "One tenant. Default: all.", schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page of changes.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/List"
                  - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/admin/secret-key/rotate:
    post:
      tags: [Admin]
      operationId: rotateSecretKey
      summary: Encrypt every stored secret with GATEWAY_NEXT_SECRET_KEY
      security: [adminKey: []]
      responses:
        "200":
          description: How many were encrypted anew.
          content:
            application/json:
              schema: {type: object, required: [secrets], properties: {secrets: {type: integer}}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      tags: [Service]
      operationId: health
      summary: The process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
  /readyz:
    get:
      tags: [Service]
      operationId: readiness
      summary: Postgres answers and the replica is not draining
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      tags: [Service]
      operationId: spec
      summary: This document
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml: {}
components:
  securitySchemes:
    tenantKey: {type: http, scheme: bearer, description: A tenant's API key.}
    adminKey: {type: http, scheme: bearer, description: GATEWAY_ADMIN_KEY.}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}}
    Name: {name: name, in: path, required: true, schema: {type: string}}
    User: {name: user, in: query, description: One end user., schema: {type: string}}
    Cursor: {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    From: {name: from, in: query, description: "Inclusive. A UTC date or an RFC 3339 time.", schema: {type: string}}
    To: {name: to, in: query, description: "Exclusive. A UTC date or an RFC 3339 time.", schema: {type: string}}
    GroupBy: {name: group_by, in: query, description: "Any of day, model, user, agent, key and tenant, with commas. Default: day. More than 100,000 rows is a 422.", schema: {type: string}}
    Format: {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
  responses:
    Problem:
      description: A refusal or failure. 429 and 503 come with Retry-After.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Status:
      description: All is well.
      content:
        application/json:
          schema: {type: object, required: [status], properties: {status: {type: string}}}
    Run:
      description: The run.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Run"}
    Tenant:
      description: The tenant.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Tenant"}
    Budgets:
      description: Every budget.
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/List"
              - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/Budget"}}}}
    Report:
      description: The sums.
      content:
        application/json:
          schema:
            type: object
            required: [total, data]
            properties:
              total: {$ref: "#/components/schemas/UsageSum"}
              data: {type: array, items: {$ref: "#/components/schemas/UsageRow"}}
        text/csv: {}
    Ledger:
      description: A page of entries.
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/List"
              - {type: object, properties: {data: {type: array, items: {$ref: "#/components/schemas/LedgerEntry"}}}}
        text/csv: {}
  schemas:
    Label: {type: string, maxLength: 256, description: One line of at most 256 bytes.}
    List:
      type: object
      required: [data, next_cursor]
      properties:
        next_cursor: {type: string, nullable: true}
    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: Stable; match on this.}
        detail: {type: string}
        request_id: {type: string}
        field: {type: string, description: The field at fault.}
        run_id: {type: string, description: "With `session_busy`: the run in the way."}
        budget: {type: string, description: "With `budget_exhausted`: its name."}
        resets_at: {type: string, format: date-time, nullable: true}
    Access:
      type: string
      enum: [none, read, write, full]
      description: "Native tools: none; view and search; also edit; also the shell."
    RunStatus: {type: string, enum: [queued, running, waiting, finished]}
    Subtype:
      type: string
      nullable: true
      enum: [success, paused, cancelled, error_budget, error_max_turns, error_silent_stream, error_timeout,
             error_provider, error_runtime, error_interrupted, error_workflow, null]
    RunRequest:
      type: object
      required: [prompt]
      additionalProperties: false
      description: "`model`, `system_prompt` and `effort` stay with the session until a run gives others; an empty string clears one."
      properties:
        prompt: {type: string, minLength: 1, description: At most 1 MiB. It reaches the model as text.}
        session_id: {type: string, description: Continue this session.}
        conversation: {type: string, maxLength: 256, description: "Your own key for a session, such as a chat thread's id. Created on first use."}
        user: {type: string, maxLength: 256, description: "The end user to meter. Default: that of the session's first run."}
        model: {type: string, maxLength: 256}
        system_prompt: {type: string, description: Added to the agent's own. At most 1 MiB.}
        effort: {type: string, enum: ["", none, minimal, low, medium, high, xhigh, max], description: Reasoning effort.}
        access: {$ref: "#/components/schemas/Access"}
        max_turns: {type: integer, minimum: 1, maximum: 10000, default: 50, description: "Model calls, subagents' included, retries and compaction not."}
        limits:
          type: object
          additionalProperties: false
          description: Budgets of this run alone. Reaching one ends it with `error_budget`.
          properties:
            tokens: {type: integer, minimum: 1}
            credits: {type: number}
        metadata: {type: object, nullable: true, description: Returned with the run. At most 16 KiB.}
        stream: {type: boolean, default: true}
        background: {type: boolean, default: false}
        on_disconnect: {type: string, enum: [continue, cancel], default: continue}
    Usage:
      type: object
      description: Only what was reported. Null is unknown, not zero. Estimates are kept apart, and count against budgets.
      properties:
        input_tokens: {type: integer, nullable: true, description: "The whole prompt, cache included."}
        output_tokens: {type: integer, nullable: true, description: Reasoning included.}
        cache_read_tokens: {type: integer, nullable: true}
        cache_write_tokens: {type: integer, nullable: true}
        reasoning_tokens: {type: integer, nullable: true}
        credits: {type: number, nullable: true, description: "AI credits, with at most nine decimals."}
        premium_requests: {type: number, nullable: true}
        unreported_calls: {type: integer}
        estimated_tokens: {type: integer, nullable: true}
        estimated_credits: {type: number, nullable: true}
    UsageSum:
      allOf:
        - $ref: "#/components/schemas/Usage"
        - {type: object, required: [calls], properties: {calls: {type: integer}}}
    Run:
      allOf:
        - $ref: "#/components/schemas/Usage"
        - type: object
          required: [id, session_id, status, subtype, is_error, text, model, access, created_at]
          properties:
            id: {type: string}
            session_id: {type: string}
            status: {$ref: "#/components/schemas/RunStatus"}
            subtype: {$ref: "#/components/schemas/Subtype"}
            is_error: {type: boolean}
            text: {type: string, description: The agent's last message.}
            error: {type: string}
            user: {type: string}
            model: {type: string}
            access: {$ref: "#/components/schemas/Access"}
            metadata: {type: object, nullable: true}
            created_at: {type: string, format: date-time}
            finished_at: {type: string, format: date-time, nullable: true}
            duration_ms: {type: integer, nullable: true}
    EventStream:
      type: string
      description: "Unnamed events, `id: <seq>` and `data: <AgentMessage>`. A comment line is sent after 15 s without one."
    AgentMessage:
      description: One event. Ignore unknown types and fields. `usage` and `result` carry the usage fields.
      allOf:
        - $ref: "#/components/schemas/Usage"
        - type: object
          required: [type, seq, run_id, session_id]
          properties:
            type: {type: string, enum: [status, assistant_delta, reasoning_delta, assistant, tool_use, tool_result, subagent, usage, result]}
            seq: {type: integer, minimum: 1}
            run_id: {type: string}
            session_id: {type: string}
            parent_tool_use_id: {type: string, description: Set on everything from inside a subagent.}
            phase: {type: string, description: "`status`: initializing, queued, ready, retrying, budget_warning. `subagent`: started, completed, failed."}
            message_id: {type: string, description: "With `retrying`: the unfinished message to drop."}
            text: {type: string}
            truncated: {type: boolean, description: "Cut: a tool's output at 256 KiB, its input at 2 MiB, other text at 4 MiB."}
            tool_use_id: {type: string}
            tool: {type: string}
            input: {description: The tool's arguments., nullable: true}
            kind: {type: string, enum: [shell, read, write, edit, search, web, mcp, task, todo, patch, client, other]}
            exit_code: {type: integer}
            denied: {type: boolean}
            agent: {type: string}
            model: {type: string}
            budget: {type: string}
            subtype: {$ref: "#/components/schemas/Subtype"}
            is_error: {type: boolean}
            error: {type: string}
            duration_ms: {type: integer}
    TenantChange:
      type: object
      properties:
        name: {type: string, nullable: true, maxLength: 256}
        suspended: {type: boolean, nullable: true}
        default_model: {type: string, nullable: true, description: "Default: GATEWAY_MODEL."}
        allowed_models: {type: array, nullable: true, maxItems: 200, items: {type: string}, description: Null allows any. It binds subagents too.}
        max_access: {type: string, nullable: true, enum: [none, read, write, full, null]}
        max_concurrent_runs: {type: integer, nullable: true, minimum: 1, maximum: 1000000, description: "Default: 100."}
        runs_per_minute: {type: integer, nullable: true, minimum: 1, maximum: 1000000, description: Null is no limit.}
        provider:
          type: object
          nullable: true
          description: The tenant's own provider, replaced whole. Null is the gateway's default one.
          required: [type]
          properties:
            type: {type: string, enum: [openai, openai-responses, azure, anthropic, github]}
            url: {type: string, description: The base URL. Optional for `github`.}
            key: {type: string, writeOnly: true, description: Encrypted and never returned.}
            key_file: {type: string, description: "The name of a file in GATEWAY_TOKEN_DIR, read anew for each call."}
            cap_field: {type: string, enum: [max_completion_tokens, max_tokens], description: The output cap's name on the chat-completions wire.}
            context_tokens: {type: integer, description: "The largest prompt that the provider's models take, where the runtime does not know them."}
            has_key: {type: boolean, readOnly: true}
    Tenant:
      allOf:
        - $ref: "#/components/schemas/TenantChange"
        - type: object
          required: [id, name, suspended, max_access, max_concurrent_runs, created_at]
          properties:
            id: {type: string}
            created_at: {type: string, format: date-time}
    KeyChange:
      type: object
      properties:
        name: {type: string, nullable: true, maxLength: 256}
        expires_at: {type: string, format: date-time, nullable: true}
    Key:
      allOf:
        - $ref: "#/components/schemas/KeyChange"
        - type: object
          required: [id, name, created_at]
          properties:
            id: {type: string}
            key: {type: string, description: Only when it is created.}
            hint: {type: string, description: Its last four characters.}
            created_at: {type: string, format: date-time}
            revoked_at: {type: string, format: date-time, nullable: true}
    UserToken: {type: object, required: [token], additionalProperties: false, properties: {token: {type: string, writeOnly: true}}}
    ModelList:
      type: object
      required: [object, data]
      properties:
        object: {type: string, enum: [list]}
        data:
          type: array
          items:
            type: object
            required: [id, object]
            properties: {id: {type: string}, object: {type: string}, created: {type: integer}, owned_by: {type: string}}
    AuditEntry:
      type: object
      required: [id, at, action, completed]
      properties:
        id: {type: integer}
        at: {type: string, format: date-time}
        action: {type: string, example: budget.put}
        tenant: {type: string}
        target: {type: string}
        details: {type: object, nullable: true, description: "What was asked for, without secrets."}
        request_id: {type: string}
        remote_addr: {type: string}
        completed: {type: boolean, description: False if the gateway failed before it knew that the change was made.}
    UsageRow:
      description: Has the members that it is grouped by.
      allOf:
        - $ref: "#/components/schemas/UsageSum"
        - type: object
          properties:
            day: {type: string, format: date}
            model: {type: string}
            user: {type: string}
            agent: {type: string}
            key: {type: string, description: The key's id.}
            tenant: {type: string}
    LedgerEntry:
      description: A charge is one model call. A reversal takes back an estimate that a late report replaced.
      allOf:
        - $ref: "#/components/schemas/UsageSum"
        - type: object
          required: [id, kind, tenant, at, recorded_at]
          properties:
            id: {type: integer}
            kind: {type: string, enum: [charge, reversal, adjustment]}
            tenant: {type: string}
            user: {type: string}
            key: {type: string}
            agent: {type: string}
            model: {type: string}
            run_id: {type: string, nullable: true}
            call_id: {type: string, nullable: true}
            at: {type: string, format: date-time, description: The moment whose windows it counts in.}
            recorded_at: {type: string, format: date-time}
            note: {type: string, nullable: true}
    Adjustment:
      type: object
      required: [note]
      additionalProperties: false
      description: Negative amounts give spend back. History stays. The estimates need `call_id`; a call that is still open is a 409.
      properties:
        note: {type: string}
        call_id: {type: string, description: "The call to correct. It sets the user, key, agent, model, run and time."}
        user: {type: string}
        model: {type: string}
        at: {type: string, format: date-time, description: "Picks the windows. Default: now."}
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        credits: {type: number}
        estimated_tokens: {type: integer}
        estimated_credits: {type: number}
    VerifyRequest:
      type: object
      additionalProperties: false
      properties:
        tenant: {type: string, description: "Default: all."}
        rebuild: {type: boolean, description: Rebuild the counters that differ.}
    Verification:
      type: object
      required: [ok, tenants, differences, rebuilt]
      properties:
        ok: {type: boolean, description: Nothing differed.}
        tenants: {type: integer, description: How many were checked.}
        rebuilt: {type: boolean, description: "Something differed, and all of it was mended."}
        differences:
          type: array
          items:
            type: object
            required: [tenant, counter, stored, ledger]
            properties: {tenant: {type: string}, counter: {type: string}, stored: {type: string}, ledger: {type: string}}
    BudgetSpec:
      type: object
      required: [unit, limit, period]
      properties:
        unit: {type: string, enum: [credits, tokens]}
        limit: {type: number, minimum: 0}
        period: {type: string, enum: [day, week, month, total], description: UTC calendar periods.}
        scope: {type: string, enum: [tenant, user], default: tenant}
        strict: {type: boolean, default: false, description: Tokens only. Never passed.}
    Budget:
      allOf:
        - $ref: "#/components/schemas/BudgetSpec"
        - type: object
          required: [name, spent, held, remaining, resets_at, enforced]
          properties:
            name: {type: string}
            spent: {type: number}
            held: {type: number}
            remaining: {type: number}
            resets_at: {type: string, format: date-time, nullable: true}
            enforced: {type: boolean, description: False for a credit budget once a model has answered with no credits.}
            warning: {type: string, description: "Why it is not enforced, or may not be."}
