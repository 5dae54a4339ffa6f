/* tools/libmg/migrate/source/marker.h: the line comments that mean something in a migration. */
#pragma once
#include "protocol/text/lexer.h"
#include "tools/libmg/migrate/source/set.h"

enum marker_kind {
	MARKER_NONE,
	MARKER_UP,
	MARKER_DOWN,
	MARKER_BREAK, /* a statement ends here, with or without a semicolon */
	MARKER_NO_TRANSACTION,
	MARKER_DOUBLE_QUOTED_STRINGS,
	MARKER_TIMEOUT,
	MARKER_ENVIRONMENT_ON,
	MARKER_ENVIRONMENT_OFF,
	MARKER_INVALID, /* it is meant as one, and is misspelled */
	MARKER_FOREIGN_DOWN, /* it may be how an unsupported tool begins a down section */
};

struct marker {
	enum marker_kind kind;
	enum dialect dialect;
	bool no_transaction; /* UP: of this section */
	int64_t timeout_ms;
};

struct marker marker_parse(const char *comment, size_t length);
