/* tools/mgctl/sql/gather.h: many tenants' rows in one table, "results", of a temporary database.
 * It spills to a file, so memory does not grow with the rows. One thread may use it at a time. */
#pragma once
#include "protocol/rows/table.h"
#include "tools/libmg/mg.h"

struct gather;

/* Ends the process without memory. */
struct gather *gather_new(void);
void gather_free(struct gather *);

/* Adds a tenant's rows behind a column with its name; or for a statement that has no columns, how
 * many rows it changed. Tenants come out in the order of their positions. A tenant whose columns
 * differ from those of the first that was added is refused. Nothing is kept of one that fails. */
bool gather_add(struct gather *, size_t position, const char *tenant, const struct mgc_table *,
    struct mg_error *);
bool gather_is_empty(const struct gather *);
/* Lends all the rows; or if a statement is given, its result over them. Ctrl-C stops that. */
bool gather_read(struct gather *, const char *sql, struct mg_table *out, struct mg_error *);
/* Whether every row could be read back. Those that could not were given as NULLs. */
bool gather_check(const struct gather *, struct mg_error *);
