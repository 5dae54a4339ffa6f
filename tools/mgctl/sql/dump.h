/* tools/mgctl/sql/dump.h: an export, such as that of "sqlite3 .dump", as SQL that a tenant may run.
 * A dump restores a virtual table by writing to the schema and to its shadow tables, which no
 * tenant may do. So the table is created in the ordinary way, and filled just before the dump's
 * COMMIT (see shadow.h). Mudguard's own tables are left out. A child's rows may come before its
 * parent's table, so foreign keys are off; unless the export asks for that, they are checked last.
 */
#pragma once
#include "tools/mgctl/sql/export.h"
#include "tools/mgctl/sql/reader.h"

struct dump;

/* If bare, its BEGIN and COMMIT are left out, for a caller that brings its own. "enforced"
 * says whether the session has foreign keys on. */
struct dump *dump_open(struct reader *, enum export, bool bare, bool enforced);
/* Like reader_next(). A dump that was cut short fails. */
enum read_result dump_next(struct dump *, struct statement *);
void dump_close(struct dump *); /* NULL is ignored */
