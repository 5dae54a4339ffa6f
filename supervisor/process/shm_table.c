#include "supervisor/process/shm_table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS_PER_GROWTH 64
#define MAX_POOLED_BLOCKS 64
#define BLOCK_BYTES 4096
_Static_assert(sizeof(struct mg_block) <= BLOCK_BYTES, "a block is one page");

struct board {
	struct mg_segments segments;
	struct mg_index *index;
	struct mg_lobby *lobby;
	int index_fd, lobby_fd;
	uint64_t generation;
	uint32_t last_part;
	STAILQ_HEAD(, shared_block) pooled;
	int pooled_count;
	uint32_t free_count, free_slots[MG_INDEX_SLOTS];
};

/* Memory is reserved as the number of live queries grows, and is not given back. */
static bool
grow(struct board *board, uint32_t from)
{
	uint32_t to = from + SLOTS_PER_GROWTH;
	size_t index_size = offsetof(struct mg_index, slots) + to * sizeof *board->index->slots;

	if (!mg_segment_reserve(board->index_fd, index_size) ||
	    !mg_segment_reserve(board->lobby_fd, to * sizeof(struct mg_block)))
		return false;
	board->index->used = to;
	while (to > from)
		board->free_slots[board->free_count++] = --to;
	return true;
}

bool
board_open(struct server *server, struct mg_error *error)
{
	struct board *board = server->board = calloc(1, sizeof *board);

	if (board == NULL)
		return mg_fail_errno(error, "could not set up shared memory");
	STAILQ_INIT(&board->pooled);
	if (!mg_segments_claim(&board->segments, server->data_fd) ||
	    (board->lobby = mg_segment_create(&board->segments, MG_PART_LOBBY, sizeof *board->lobby,
		 &board->lobby_fd)) == NULL ||
	    (board->index = mg_segment_create(&board->segments, MG_PART_INDEX, sizeof *board->index,
		 &board->index_fd)) == NULL ||
	    !grow(board, 0))
		return mg_fail_errno(error, "could not create shared memory in /dev/shm");
	board->index->pid = getpid();
	board->index->version = MG_SHM_VERSION;
	return true;
}

void
board_close(struct server *server)
{
	struct mg_segments unused;

	if (server->board != NULL)
		mg_segments_claim(&unused, server->data_fd);
}

bool
board_slot_take(struct board *board, uint32_t *slot, struct mg_error *error)
{
	if (board->free_count == 0 && board->index->used == MG_INDEX_SLOTS)
		return mg_fail(error, MG_QUERY_REGISTRY_FULL,
		    "%d queries are live; try again later", MG_INDEX_SLOTS);
	if (board->free_count == 0 && !grow(board, board->index->used))
		return mg_fail(error, MG_QUERY_REGISTRY_FULL,
		    "no shared memory for another query (%s); try again later", strerror(errno));
	*slot = board->free_slots[--board->free_count];
	return true;
}

void
board_slot_return(struct board *board, uint32_t slot)
{
	board_publish(board, slot, &(struct mg_index_entry){ 0 });
	board->free_slots[board->free_count++] = slot;
}

struct mg_block *
board_lobby_block(struct board *board, uint32_t slot)
{
	return &board->lobby->blocks[slot];
}

void
board_publish(struct board *board, uint32_t slot, const struct mg_index_entry *entry)
{
	mg_index_write(board->index, slot, entry);
}

uint64_t
board_generation(struct board *board)
{
	return ++board->generation;
}

static void
destroy(struct board *board, struct shared_block *shared)
{
	int cause = errno;

	if (shared->block != NULL) {
		mg_segment_remove(&board->segments, shared->part);
		munmap(shared->block, BLOCK_BYTES);
		close(shared->fd);
	}
	free(shared);
	errno = cause;
}

struct shared_block *
board_block_take(struct board *board)
{
	struct shared_block *shared = STAILQ_FIRST(&board->pooled);

	if (shared != NULL) {
		STAILQ_REMOVE_HEAD(&board->pooled, link);
		board->pooled_count--;
		return shared;
	}
	if ((shared = malloc(sizeof *shared)) == NULL)
		return NULL;
	shared->part = board->last_part = board->last_part % (MG_PART_INDEX - 1) + 1;
	shared->block = mg_segment_create(&board->segments, shared->part, BLOCK_BYTES, &shared->fd);
	if (shared->block == NULL || !mg_segment_reserve(shared->fd, BLOCK_BYTES)) {
		destroy(board, shared);
		return NULL;
	}
	return shared;
}

void
board_block_return(struct board *board, struct shared_block *shared, bool unmapped)
{
	if (!unmapped || board->pooled_count == MAX_POOLED_BLOCKS) {
		destroy(board, shared);
		return;
	}
	/* The whole page, since the next worker may be another tenant's. */
	memset(shared->block, 0, BLOCK_BYTES);
	STAILQ_INSERT_HEAD(&board->pooled, shared, link);
	board->pooled_count++;
}
