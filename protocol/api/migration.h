/* protocol/api/migration.h: the words of /admin/migrations, which docs/formats.md describes.
 * The client plans. Each request that writes names the ledger's state that its plan rests on, and
 * the worker compares that under the write turn: if it differs, nothing runs, and the answer is
 * the ledger as it stands. */
#pragma once

#define MG_MIGRATIONS_PATH "/admin/migrations/"
#define MG_MIGRATE_READ "read"
#define MG_MIGRATE_APPLY "apply"
#define MG_MIGRATE_RECORD "record"
#define MG_MIGRATE_COPY "copy"

/* A state is one of these while there is no ledger, and then a hash of all its rows. */
#define MG_LEDGER_EMPTY "empty"
#define MG_LEDGER_UNMANAGED "unmanaged" /* the tenant has tables */

/* The kinds of rows. */
#define MG_ROW_APPLIED "applied"
#define MG_ROW_PARTIAL \
	"partial" /* a file that has committed some statements; always the last row */
#define MG_ROW_ORIGIN "origin" /* where a baseline came from */
#define MG_ROW_ADOPTED "adopted" /* applied before the baseline, by something else */
#define MG_ROW_ACCEPTED "accepted" /* another text of an applied version, which was not run */
#define MG_ROW_REVERTED "reverted" /* the version's down was run: its earlier rows are void */
#define MG_ROW_REVERTING "reverting" /* what "partial" is to "applied" */

/* The kinds of warnings. */
#define MG_WARNING_LONG "long_write"
#define MG_WARNING_CHECK "long_check" /* of foreign keys */
#define MG_WARNING_DROP "drops_data"
#define MG_LONG_WRITE_MS 100

#define MG_UNMANAGED_MESSAGE \
	"it has tables but no migration ledger; adopt it with \"mgctl migrate baseline\""
#define MG_DEFAULT_STATEMENT_TIMEOUT_MS 600000
