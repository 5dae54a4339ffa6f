/* worker/scope/lineage.h: a record, in the tenant's database, of the tables and columns whose
 * values have gone to another name. It is written in the transaction that moves them, whoever does.
 * It has every rename, every copy of a whole table, and all that migrations copy; and while the
 * tenant has a credential with rules, what other statements copy too. */
#pragma once
#include "worker/run/statement.h"

#define LINEAGE_TABLE "sqlite_mg_lineage"

/* Without from_column, the table was renamed. Without to_column, whole rows were made. */
struct lineage_step {
	const char *from_table, *from_column, *to_table, *to_column;
};

/* After an ALTER TABLE has succeeded. */
bool lineage_note_rename(struct worker *, const struct statement *);
/* After a DROP has succeeded. */
bool lineage_note_drop(struct worker *, const struct statement *);
/* Before a statement writes. */
bool lineage_note_copies(struct worker *, const struct statement *);
/* How many steps there are from that Unix time on, which never falls. The table must exist. */
bool lineage_count(struct worker *, int64_t since_ms, int64_t *out);
/* Sets *learnt if the step told it something, and otherwise leaves that alone. */
typedef bool lineage_see_fn(struct worker *, const struct lineage_step *, bool *learnt);
/* The steps from that Unix time on, in order. Those that were repeated come round again until
 * nothing more is learnt from them. The table must exist. */
bool lineage_each(struct worker *, int64_t since_ms, lineage_see_fn *);
