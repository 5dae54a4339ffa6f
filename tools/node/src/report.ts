// The report of a migration run, with the keys that "mgctl migrate --json" prints.

export type TenantResult =
  | "migrated"
  | "adopted"
  | "current"
  | "behind"
  | "ahead"
  | "failed"
  | "cancelled"
  | "left_out"
  | "not_started";

export interface MigrationCause {
  code: string;
  message: string;
  file: string | null;
  line: number | null;
}

export interface TenantReport {
  /** Null for the handle's own. */
  tenant: string | null;
  result: TenantResult;
  version: string | null;
  error: (MigrationCause & { query_id: string | null; committed: boolean | null }) | null;
  // After migrate(), migrateDown() and baselineMigrations().
  from?: string | null;
  applied?: number;
  elapsed_ms?: number;
  /** Of its last commit before the run. */
  epoch?: number | null;
  // After migrationStatus().
  pending?: number;
  schema?: string | null;
  drifted?: boolean;
}

export interface Backfill {
  tenant: string | null;
  file: string;
  rows: number;
  /** Of the span of the table's rowids, from 0 to 1. */
  share: number;
}

type Group<T> = T & { tenants: (string | null)[] };

export interface MigrationReport {
  action: "up" | "down" | "status" | "baseline";
  ok: boolean;
  dry_run: boolean;
  stopped: "cancelled" | "canary" | "max_failures" | "changed" | "no_down" | "unauthorized" | "unavailable" | null;
  target: string | null;
  elapsed_ms: number;
  counts: Record<TenantResult, number>;
  tenants: TenantReport[];
  failures: Group<MigrationCause>[];
  left_out: Group<MigrationCause>[];
  files: {
    file: string;
    version: string | null;
    applied: number;
    total_ms: number;
    longest_ms: number;
    slowest: string | null;
  }[];
  /** Of a dry run. */
  warnings: Group<{
    kind: "long_write" | "long_check" | "drops_data";
    file: string;
    line: number | null;
    table: string | null;
    column: string | null;
    longest_ms: number | null;
    slowest: string | null;
  }>[];
  // After migrationStatus().
  versions?: Group<Record<"version" | "unmanaged" | "partial" | "pending", unknown>>[];
  drift?: Group<Record<"version" | "extra" | "missing" | "different", unknown>>[];
  texts?: Group<Record<"version" | "file" | "checksum" | "present", unknown>>[];
  refusals?: Group<{ file: string; message: string }>[];
}
