/* shm/index.h: which queries are live, whose they are, and where their control blocks lie.
 * Ownership: only mgd writes the index. No worker maps the index or the lobby.
 * A worker has one block, in an object of its own, for all its life. A query that has no worker
 * yet uses the lobby block that has the number of its index entry. To move it, mgd opens the
 * worker's block, updates the entry, and then closes the lobby block and honours any poison in
 * it. So whoever finds a block closed reads the entry again. */
#pragma once
#include "shm/block.h"
#include "shm/segment.h"

#define MG_INDEX_ENTRIES 65536
#define MG_NAME_SIZE 64
/* How a transaction is shown between two requests. Its entry is in the lobby, yet has a pid. */
#define MG_IDLE_STATE "idle_in_transaction"
#define MG_IDLE_OPERATION "TRANSACTION"

enum mg_turn_state {
	MG_TURN_NONE,
	MG_TURN_AWAITED,
	MG_TURN_HELD,
	MG_TURN_IN_DOUBT, /* its worker died holding it, and its caller was told "unknown" */
};

/* The state of a live query whose word is open, as the API and mgctl both give it. One that waits
 * for the turn is queued, but clients allow that only before a commit. */
static inline enum mg_state
mg_query_state(struct mg_word word, enum mg_turn_state turn, const struct mg_receipt *receipt)
{
	if (turn == MG_TURN_IN_DOUBT)
		return MG_FAILED;
	if (turn == MG_TURN_AWAITED && word.poison == MG_REASON_NONE &&
	    receipt->committed_statements == 0)
		return MG_QUEUED;
	return mg_word_state(word);
}

struct mg_index_entry {
	uint64_t generation; /* 0 in a free entry */
	uint8_t id[16];
	char tenant[MG_NAME_SIZE], owner[MG_NAME_SIZE];
	int64_t started_ns, deadline_ns; /* monotonic */
	int32_t pid; /* 0 while it has no worker */
	uint32_t block; /* the segment's part: MG_PART_LOBBY, or a worker's */
	uint32_t grace_ms; /* how long its worker may take to stop */
	uint8_t turn; /* enum mg_turn_state */
	bool in_session;
	bool held_back; /* paused, because its tenant is over its share of the cores */
	bool internal; /* a checkpoint or a reconciliation: not a caller's query */
};

struct mg_index {
	_Atomic uint32_t version; /* 0 until the rest of the header is written */
	int32_t pid; /* mgd's */
	_Atomic uint32_t used; /* entries from here on have never been used */
	struct {
		_Atomic uint32_t seq; /* odd during an update; mgd may be stopped in one */
		struct mg_index_entry value;
	} entries[MG_INDEX_ENTRIES];
};

struct mg_lobby {
	struct mg_block blocks[MG_INDEX_ENTRIES];
};

void mg_index_write(struct mg_index *, uint32_t number, const struct mg_index_entry *);
/* Returns false for a free entry, or if every try met an update. Never blocks. */
bool mg_index_read(const struct mg_index *, uint32_t number, struct mg_index_entry *out);
