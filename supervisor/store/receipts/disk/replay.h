/* supervisor/store/receipts/disk/replay.h: reading the receipt file. record.h has the rules. */
#pragma once
#include "supervisor/store/receipts/disk/journal.h"

struct replay {
	bool exists, clean;
	uint64_t file_id, size;
	uint64_t synced; /* the highest that any record names */
	uint64_t end; /* of the last valid record */
	uint64_t damaged_records, first_damage;
	uint64_t torn_records, first_torn;
};

/* Adds what the file holds to the ledger. Damage and a missing file are no failure, but a newer
 * version is. Changes nothing, and is safe beside the file's writer. */
bool journal_replay(struct ledger *, struct replay *out, struct mg_error *);
/* Goes on from the end of a clean file. */
bool journal_resume(struct journal *, const struct replay *, struct mg_error *);
