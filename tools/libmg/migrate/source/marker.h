/* tools/libmg/migrate/source/marker.h: the line comments that mean something in a migration. */
#pragma once
#include "protocol/text/lexer.h"
#include "tools/libmg/migrate/source/set.h"

enum marker_kind {
	MARKER_NONE,
	MARKER_UP,
	MARKER_DOWN,
	MARKER_BREAK, /* a statement ends here, with or without a semicolon */
	MARKER_NO_TRANSACTION, /* of the whole file */
	MARKER_DOUBLE_QUOTED_STRINGS,
	MARKER_ALLOW_BROKEN,
	MARKER_TIMEOUT,
	MARKER_BATCH,
	MARKER_ENVIRONMENT_ON,
	MARKER_ENVIRONMENT_OFF,
	MARKER_SQLX_NO_TRANSACTION,
	MARKER_TXMODE_NONE,
	MARKER_CHECKPOINT,
	MARKER_DELIMITER,
	MARKER_ARCHIVE, /* Atlas's txtar: lines such as "-- down.sql --" begin its sections */
	MARKER_CHECKS,
	MARKER_INVALID, /* it is meant as one, and is misspelled or not supported */
	MARKER_FOREIGN_DOWN, /* it may be how an unsupported tool begins a down section */
};

struct marker {
	enum marker_kind kind;
	enum dialect dialect;
	bool no_transaction; /* UP and DOWN: of this section */
	int64_t timeout_ms;
	struct mg_token rest; /* after its first word, as written; BATCH: the table's name */
};

struct marker marker_parse(const char *comment, size_t length, bool in_archive);
