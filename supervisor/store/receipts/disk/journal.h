/* supervisor/store/receipts/disk/journal.h: writing the receipt file. record.h has the rules.
 * Paths are relative to the data directory, which is the working directory. */
#pragma once
#include "protocol/system/datadir.h"
#include "supervisor/store/receipts/disk/ledger.h"

#define JOURNAL_PATH MG_DIR_RECEIPTS "/journal"

struct journal {
	int fd; /* -1 for none */
	int failure; /* the errno that ended its use, or 0 */
	uint64_t id;
	uint64_t synced, end; /* offsets */
	uint64_t filled; /* zeroes have been written from the end up to here */
	uint64_t start; /* where this process began to append */
};

static inline bool
journal_usable(const struct journal *journal)
{
	return journal->fd != -1 && journal->failure == 0;
}

/* Does nothing to a journal that is not usable, and may leave it so. Never syncs. */
void journal_append(struct journal *, struct journal_record);
void journal_close(struct journal *);

/* The steps to a new file, which is not the receipt file until the last has succeeded. Those that
 * take no journal may wait for the disk, and set errno. */
int journal_create(void);
void journal_begin(struct journal *, int fd, struct ledger *);
bool journal_install(int fd);
/* Gives back the space of a new file that was not installed. Keeps errno. */
void journal_abandon(void);
/* All the steps at once, for when no loop runs. If it fails, the journal is not usable. */
bool journal_replace(struct journal *, struct ledger *, struct mg_error *);
