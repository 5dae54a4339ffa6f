/* supervisor/store/remote/index.h: what a remote archive holds, and where. Each tenant's files in
 * the local archive are copied there in pieces, which lie in log objects and in packs.
 * Applying an entry twice does no harm, so a snapshot may be ahead of its place in the log.
 * Ownership: any thread may call these. Readers get copies. */
#pragma once
#include "supervisor/store/archive/files.h"
#include "supervisor/store/remote/entry.h"

/* ENTRY_PIECE. With a place of zeroes, its bytes follow in the entry. ENTRY_REMOVAL has the first
 * two members, and takes the whole file away. */
struct piece {
	struct mg_id tenant;
	char file[ARCHIVE_NAME_SIZE];
	uint64_t offset, length; /* in that file */
	struct place place;
	struct mg_id checksum; /* mg_id_hash() of its bytes */
};
#define REMOVAL_SIZE offsetof(struct piece, offset)

/* ENTRY_BATCH: a pack of the outcomes that follow the batch before it. */
struct batch {
	struct place place;
	int64_t last_stamp, count;
};

/* Some pieces, in order of file and offset. */
struct pieces {
	const struct piece *all;
	size_t count;
};

/* What is there of one tenant. Free it with stock_free(). */
struct stock {
	struct mg_id tenant;
	struct mg_buffer pieces;
	/* 0, or the kind of an entry with the tenant's id, which holds until its first piece. With
	 * ENTRY_UNSTORED it has data from before the archive. With ENTRY_ARRIVING it is being
	 * imported, cloned or moved here. With neither, a tenant that has no files is empty. */
	enum entry_kind mark;
	uint64_t removals; /* so far; it tells whether its files have only grown */
};
#define AUTO_STOCK __attribute__((cleanup(stock_free))) struct stock

struct remote_index;

struct remote_index *index_new(void);
void index_free(struct remote_index *);

/* Applies the pieces, removals and marks among the entries from that offset on, as one change. The
 * place is that of the buffer's first byte. */
bool index_apply(struct remote_index *, const struct mg_buffer *entries, size_t from, struct place,
    struct mg_error *);
/* The same for one tenant's entries, unless it has had a removal since this copy was made. */
bool index_update(struct remote_index *, const struct stock *, const struct mg_buffer *entries,
    struct mg_error *);
/* Adds entries that say it all. */
void index_save(struct remote_index *, struct mg_buffer *entries);

/* Replaces what the stock has, which may be nothing, with a copy of that tenant's. */
bool index_find(struct remote_index *, const struct mg_id *, struct stock *, struct mg_error *);
/* Moves the id on to the next tenant that has files or a mark. Zero comes before the first. */
bool index_next(struct remote_index *, struct mg_id *);
bool index_has_files(struct remote_index *, const struct mg_id *);
enum entry_kind index_mark(struct remote_index *, const struct mg_id *);
int index_count_marks(struct remote_index *);
void index_unmark(struct remote_index *, const struct mg_id *);

void stock_free(struct stock *);
struct pieces stock_pieces(const struct stock *);
/* Those of one file; none if it is not there. */
struct pieces stock_file(const struct stock *, const char *name);
/* Adds a removal for each of its files that sorts after that name, and is not among these. */
void stock_remove_absent(const struct stock *, const struct archive_files *, const char *after,
    struct mg_buffer *entries);
bool files_have(const struct archive_files *, const char *name);
/* Where the last of them ends in its file. */
uint64_t pieces_end(struct pieces);
