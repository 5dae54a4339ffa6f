/* tools/mgctl/sql/dump.h: the output of "sqlite3 .dump", as SQL that a tenant may run.
 * A dump restores a virtual table by writing to the schema and to its shadow tables, which no
 * tenant may do. So the table is created in the ordinary way, and filled just before the dump's
 * COMMIT (see shadow.h). Mudguard's own tables are left out. */
#pragma once
#include "tools/mgctl/sql/reader.h"

struct dump;

/* Whether the text begins as a dump does. */
bool dump_starts(struct mg_lexer);
/* If bare, its BEGIN and COMMIT are left out, for a caller that brings its own. */
struct dump *dump_open(struct reader *, bool bare);
/* Like reader_next(). A dump that was cut short fails. */
enum read_result dump_next(struct dump *, struct statement *);
void dump_close(struct dump *); /* NULL is ignored */
