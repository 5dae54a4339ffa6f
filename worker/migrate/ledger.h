/* worker/migrate/ledger.h: the table sqlite_mg_migrations; docs/formats.md is its description.
 * Invariant: rows are only appended, except that a partial or reverting row gives way to the next
 * one. Each holds a hash of itself and of the row before it, so the last row stands for the whole
 * ledger. */
#pragma once
#include <jansson.h>

#include "protocol/api/migration.h"
#include "worker/worker.h"

/* The ledger's end. */
struct ledger {
	struct mg_id_text state;
	bool exists;
	int64_t partial_id; /* of the last row if it is partial or reverting, or 0 */
	int64_t format; /* of the last row, or 0 */
};

struct ledger_row {
	const char *kind, *name;
	const char *version, *checksum; /* may be NULL */
	int64_t statements, duration_ms;
	bool down; /* it is of a down section */
	/* A partial row may have one of these. */
	const struct mg_buffer *orphans;
	const char *position; /* of a backfill, which is its last statement */
};

bool ledger_open(struct worker *, struct ledger *out);
/* Adds "ledger", every row that no down has made void, to the answer, and moves the state to the
 * last row. */
bool ledger_describe(struct worker *, struct ledger *, json_t *answer);
/* If the last row is partial: refuses a row of any other migration, and gives that row's orphans.
 */
bool ledger_resume(struct worker *, const struct ledger *, const struct ledger_row *,
    struct mg_buffer *orphans, bool *has_orphans);
/* The position in the last row, for the caller to release; or NULL if there is none. */
bool ledger_position(struct worker *, const struct ledger *, json_t **out);
/* In the open transaction: replaces that position. The state stays. */
bool ledger_move(struct worker *, const struct ledger *, const char *position);
/* In the open transaction. Makes the table if it is missing, and moves the ledger on. */
bool ledger_append(struct worker *, struct ledger *, const struct ledger_row *);

/* A condition on sqlite_master: the object is the tenant's own. */
#define TENANT_OBJECT \
	"name NOT LIKE 'sqlite\\_%' ESCAPE '\\' AND " \
	"tbl_name NOT LIKE '\\_litestream\\_%' ESCAPE '\\'"
