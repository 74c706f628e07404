// The parts of openapi.yaml's schemas that the console reads.
/** Where a credential is kept. */
type Slot = "tenant" | "admin" | "person";
type Ability = "run" | "readUsage" | "configure" | "own" | "readAllUsage" | "administer";
interface Me {
  kind: string; id: string; name: string; operator_roles: string[]; tenant_roles: string[]; tenants: string[];
  tenant?: string; user?: string; max_access?: string;
}
type Child = Node | string | null | undefined | false | Child[];
type Figure = number | null | undefined;
/** The signal aborts when the user leaves the view. */
interface Route { id: string; signal: AbortSignal }
interface Page<T> { data: T[]; next_cursor: string | null }
interface Usage { input_tokens?: Figure; output_tokens?: Figure; credits?: Figure; estimated_tokens?: Figure; unreported_calls?: number }
interface UsageRow extends Usage { calls: number; day?: string; model?: string; user?: string; tenant?: string }
interface Report { total: UsageRow; data: UsageRow[] }
interface Run extends Usage {
  id: string; session_id: string; status: string; subtype: string | null; text: string; model: string; access: string;
  user?: string; agent?: string; created_at: string; duration_ms?: Figure;
}
interface AgentMessage extends Usage {
  type: string; seq: number; phase?: string; text?: string; message_id?: string; parent_tool_use_id?: string;
  tool_use_id?: string; tool?: string; input?: unknown; approval_id?: string; diff?: string; exit_code?: number; denied?: boolean;
  truncated?: boolean; agent?: string; budget?: string; subtype?: string; is_error?: boolean; error?: string;
  duration_ms?: number; output?: unknown; finish_reason?: string; user?: string; user_name?: string;
}
interface Session { id: string; conversation?: string | null; access?: string | null; created_at: string }
interface HistoryMessage { role: string; text: string; run_id: string }
interface Budget {
  name: string; unit: string; limit: number; period: string; scope?: string; strict?: boolean;
  spent: number; held: number; remaining: number; resets_at: string | null; enforced: boolean; warning?: string;
}
interface Tenant {
  id: string; name: string; suspended: boolean; max_access: string; max_concurrent_runs: number; created_at: string;
  default_model?: string | null; allowed_models?: string[] | null; runs_per_minute?: Figure;
}
interface Key { id: string; name: string; key?: string; hint?: string; created_at: string; expires_at?: string | null; revoked_at?: string | null }
interface Agent { name: string; scope: string; access: string; description: string; prompt: string; tools: string[] | null; warnings: string[] }
/** Any object of the OpenAPI document. */
type Spec = Record<string, any>;
