import type { Database } from "./database.js";
import { checked, errorOf, misuse, valueOf } from "./errors.js";
import { native, type CallEvent, type NativeRun } from "./bridge/native.js";
import { picker } from "./known.js";
import { keepOpen } from "./query/query.js";
import type { Backfill, MigrationReport, TenantReport } from "./report.js";
import { refuseIfAborted, unwatch, watch } from "./signals.js";
import { lend, Transaction } from "./transaction.js";

type Version = number | string;

/** Its queries commit together with the migration's ledger row. */
export class MigrationContext extends Transaction {
  /** Null for the handle's own. */
  readonly tenant: string | null;
  /** With `batch`: the rowids to work on, both included. */
  readonly first: bigint;
  readonly last: bigint;

  /** @internal */
  constructor({ session, tenant, timeoutMs, first, last }: CallEvent) {
    super({ db: session, order: { latest: Promise.resolve() }, defaults: { timeoutMs } });
    this.tenant = tenant;
    this.first = first;
    this.last = last;
  }
}

export type Migration = { version: Version; name: string } & (
  | { sql: string; up?: undefined; batch?: undefined }
  | {
      up(context: MigrationContext): unknown;
      /** A table: `up` is called once for each range of its rowids. */
      batch?: string | undefined;
      sql?: undefined;
    }
);

/** A directory, or a list in any order. */
export type Migrations = string | readonly Migration[];

export interface MigrateOptions {
  /** For each statement that has no timeout of its own; 10 minutes unless given. */
  sql?: { timeoutMs?: number | undefined } | undefined;
  /** Names and globs; the handle's own unless given. */
  tenants?: readonly string[] | undefined;
  /** The last version to apply, or to keep. */
  to?: Version | undefined;
  placeholders?: Readonly<Record<string, string>> | undefined;
  /** Tenants at once; 4 to 8 unless given. */
  jobs?: number | undefined;
  /** Migrate this many first, and stop if one fails. */
  canary?: number | undefined;
  maxFailures?: number | undefined;
  /** On a copy of each tenant. */
  dryRun?: boolean | undefined;
  acceptChanged?: readonly Version[] | undefined;
  allowOutOfOrder?: boolean | undefined;
  allowMissing?: boolean | undefined;
  signal?: AbortSignal | undefined;
  /** Called as each tenant finishes. If it throws, the run is cancelled. */
  onTenant?(tenant: TenantReport): void;
  /** Likewise, and also every second while none finishes. */
  onProgress?(progress: MigrationProgress): void;
}

export interface MigrationProgress {
  finished: number;
  failed: number;
  total: number;
  /** Those that are under way. */
  backfills: Backfill[];
}

type AnyOptions = MigrateOptions & { from?: string | undefined };

const pickOptions = picker<AnyOptions>("options", {
  sql: true,
  tenants: true,
  to: true,
  from: true,
  placeholders: true,
  jobs: true,
  canary: true,
  maxFailures: true,
  dryRun: true,
  acceptChanged: true,
  allowOutOfOrder: true,
  allowMissing: true,
  signal: true,
  onTenant: true,
  onProgress: true,
});
const pickSql = picker<NonNullable<MigrateOptions["sql"]>>("sql", { timeoutMs: true });
const pickMigration = picker<Migration>("a migration", {
  version: true,
  name: true,
  sql: true,
  up: true,
  batch: true,
});

function entryOf(migration: Migration): object {
  const { version, name, sql, up, batch } = pickMigration(migration);

  if ((sql === undefined) === (typeof up !== "function")) {
    throw misuse(`migration ${version} needs either sql or up()`);
  }
  if (batch !== undefined && (sql !== undefined || typeof batch !== "string")) {
    throw misuse(`the batch of migration ${version} must be a table's name, and needs up()`);
  }
  return { version: String(version), name, sql: batch === undefined ? sql : `mg:batch ${batch}` };
}

function nativeOptions(action: string, source: Migrations, options: AnyOptions): object {
  const { sql, to, placeholders, acceptChanged, signal, onTenant, onProgress, ...rest } =
    pickOptions(options);

  // libmg would take no tenants for the handle's own.
  if (rest.tenants?.length === 0) throw misuse("tenants is empty");
  return {
    ...pickSql(sql),
    ...rest,
    ...(typeof source === "string" ? { directory: source } : { migrations: source.map(entryOf) }),
    action,
    to: to?.toString(),
    acceptChanged: acceptChanged?.map(String),
    placeholders: Object.entries(placeholders ?? {}).map(([name, value]) => `${name}=${value}`),
  };
}

async function answerCall(event: CallEvent, migration: Migration, thrown: unknown[]) {
  let failure: string | null = null;

  try {
    await lend(new MigrationContext(event), (context) => migration.up!(context));
  } catch (error) {
    thrown.push(error);
    failure = error instanceof Error ? `${error.message}` : "the callback threw";
  } finally {
    native.migrateResume(event.session, failure);
  }
}

async function follow(run: NativeRun, list: readonly Migration[], options: MigrateOptions) {
  const thrown: unknown[] = [];
  let [finished, failed] = [0, 0];
  let event;

  while ((event = await native.migrateNext(run)).kind !== "done") {
    if (event.kind === "call") void answerCall(event, list[event.index]!, thrown);
    try {
      if (event.kind === "tenant") {
        ({ finished, failed } = event);
        options.onTenant?.(JSON.parse(event.json) as TenantReport);
      }
      options.onProgress?.({ finished, failed, total: event.total, backfills: event.backfills });
    } catch (error) {
      thrown.push(error);
      native.migrateCancel(run);
    }
  }
  const report = JSON.parse(event.json ?? "null") as MigrationReport;
  if (event.outcome.kind !== "ok") {
    throw Object.assign(errorOf(event.outcome, thrown[0]), report && { report });
  }
  if (thrown.length > 0) throw thrown[0];
  return report;
}

async function perform(action: string, db: Database, source: Migrations, options: AnyOptions) {
  const given = checked(() => nativeOptions(action, source, options));
  refuseIfAborted(options.signal);
  const list = typeof source === "string" ? [] : [...source];
  const run = valueOf(await checked(() => native.migrateStart(db.route.db, given)));
  keepOpen(run, db.route);
  const stop = () => native.migrateCancel(run);

  watch(options.signal, stop);
  try {
    return await follow(run, list, options);
  } finally {
    unwatch(options.signal, stop);
    native.release(run);
  }
}

/** Applies what is pending. If a tenant fails, it rejects with an error that has the `report`. */
export function migrate(
  db: Database,
  migrations: Migrations,
  options: MigrateOptions = {},
): Promise<MigrationReport> {
  return perform("up", db, migrations, options);
}

/** Undoes the migrations after the version `to`, or all of them with "none". */
export function migrateDown(
  db: Database,
  migrations: Migrations,
  options: MigrateOptions & { to: Version },
): Promise<MigrationReport> {
  return perform("down", db, migrations, options);
}

/** Where each tenant stands. */
export function migrationStatus(
  db: Database,
  migrations: Migrations,
  options: MigrateOptions = {},
): Promise<MigrationReport> {
  return perform("status", db, migrations, options);
}

/** Records migrations as applied: up to `to`, or else those in the ledger of another tool. */
export function baselineMigrations(
  db: Database,
  migrations: Migrations,
  options: MigrateOptions & { from?: string | undefined } = {},
): Promise<MigrationReport> {
  return perform("baseline", db, migrations, options);
}

/** Reads and checks them, with no server. */
export async function checkMigrations(
  migrations: Migrations,
  options: MigrateOptions = {},
): Promise<void> {
  valueOf(await checked(() => native.migrateCheck(nativeOptions("up", migrations, options))));
}

/** Makes the next file in the directory's own layout, and gives its path. */
export async function newMigration(directory: string, name: string): Promise<string> {
  return valueOf(await checked(() => native.migrateNew(directory, name)));
}
