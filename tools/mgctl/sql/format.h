/* tools/mgctl/sql/format.h: a finished query's result, on standard output. */
#pragma once
#include "protocol/rows/table.h"
#include "tools/libmg/mg.h"

#define FORMAT_NAMES "table|json|csv|arrow"

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_ARROW
};

struct output {
	enum format format;
	bool exact; /* CSV: no apostrophe before text that a spreadsheet would run */
};

/* What to ask the server for. */
enum mgc_format output_wire_format(const struct output *);
/* Returns false, having said why, if it could not be written. A caught Ctrl-C ends it early. */
bool output_result(const struct output *, const struct mgc_result *);
/* The same for rows that mgctl holds itself. */
bool output_table(const struct output *, const struct mg_table *);
