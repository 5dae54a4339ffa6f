/* tools/mgctl/shell/number.h: numbers as a CSV file spells them. */
#pragma once
#include "tools/libmg/mg.h"

enum spelling {
	SPELLS_NOTHING, /* only blanks */
	SPELLS_INTEGER,
	SPELLS_REAL,
	SPELLS_CODE, /* a number that would not read back the same: 007, +49, or too many digits */
	SPELLS_TEXT,
};

/* The decimal mark is '.' or ',', and the other one or a space then groups thousands. With 0 it is
 * a point, and nothing groups them. The value is set unless the text is nothing or no number. */
enum spelling number_read(const char *text, char mark, struct mgc_value *out);
