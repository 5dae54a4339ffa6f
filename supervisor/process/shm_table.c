#include "supervisor/process/shm_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ENTRIES_PER_GROWTH 64
#define MAX_POOLED_BLOCKS 64
#define BLOCK_BYTES 4096
_Static_assert(sizeof(struct mg_block) <= BLOCK_BYTES, "a block is one page");

struct shm_table {
	struct mg_segments segments;
	struct mg_index *index;
	struct mg_lobby *lobby;
	int data_fd, index_fd, lobby_fd;
	uint64_t generation;
	uint32_t last_part;
	STAILQ_HEAD(, shared_block) pooled;
	int pooled_count;
	uint32_t free_count, free_entries[MG_INDEX_ENTRIES];
};

/* Memory is reserved as the number of live queries grows, and is not given back. */
static bool
grow(struct shm_table *table, uint32_t from)
{
	uint32_t to = from + ENTRIES_PER_GROWTH;
	size_t index_size = offsetof(struct mg_index, entries) + to * sizeof *table->index->entries;

	if (!mg_segment_reserve(table->index_fd, index_size) ||
	    !mg_segment_reserve(table->lobby_fd, to * sizeof(struct mg_block)))
		return false;
	table->index->used = to;
	while (to > from)
		table->free_entries[table->free_count++] = --to;
	return true;
}

struct shm_table *
shm_table_open(int data_fd, struct mg_error *error)
{
	struct shm_table *table = calloc(1, sizeof *table);

	if (table == NULL) {
		mg_fail_errno(error, "could not set up shared memory");
		return NULL;
	}
	table->data_fd = data_fd;
	STAILQ_INIT(&table->pooled);
	if (!mg_segments_claim(&table->segments, data_fd) ||
	    (table->lobby = mg_segment_create(&table->segments, MG_PART_LOBBY, sizeof *table->lobby,
		 &table->lobby_fd)) == NULL ||
	    (table->index = mg_segment_create(&table->segments, MG_PART_INDEX, sizeof *table->index,
		 &table->index_fd)) == NULL ||
	    !grow(table, 0)) {
		mg_fail_errno(error, "could not create shared memory in /dev/shm");
		shm_table_close(table);
		free(table);
		return NULL;
	}
	table->index->pid = getpid();
	table->index->version = MG_SHM_VERSION;
	return table;
}

void
shm_table_close(struct shm_table *table)
{
	struct mg_segments unused;

	if (table != NULL)
		mg_segments_claim(&unused, table->data_fd);
}

bool
shm_table_take_entry(struct shm_table *table, uint32_t *position, struct mg_error *error)
{
	if (table->free_count == 0 && table->index->used == MG_INDEX_ENTRIES)
		return mg_fail(
		    error, MG_QUEUE_FULL, "%d queries are live; try again later", MG_INDEX_ENTRIES);
	if (table->free_count == 0 && !grow(table, table->index->used))
		return mg_fail(error, MG_QUEUE_FULL,
		    "no shared memory for another query (%s); try again later", strerror(errno));
	*position = table->free_entries[--table->free_count];
	return true;
}

void
shm_table_return_entry(struct shm_table *table, uint32_t position)
{
	shm_table_publish(table, position, &(struct mg_index_entry){ 0 });
	table->free_entries[table->free_count++] = position;
}

struct mg_block *
shm_table_lobby_block(struct shm_table *table, uint32_t position)
{
	return &table->lobby->blocks[position];
}

void
shm_table_publish(struct shm_table *table, uint32_t position, const struct mg_index_entry *entry)
{
	mg_index_write(table->index, position, entry);
}

uint64_t
shm_table_generation(struct shm_table *table)
{
	return ++table->generation;
}

static void
destroy(struct shm_table *table, struct shared_block *shared)
{
	int cause = errno;

	if (shared->block != NULL) {
		mg_segment_remove(&table->segments, shared->part);
		munmap(shared->block, BLOCK_BYTES);
		close(shared->fd);
	}
	free(shared);
	errno = cause;
}

struct shared_block *
shm_table_take_block(struct shm_table *table)
{
	struct shared_block *shared = STAILQ_FIRST(&table->pooled);

	if (shared != NULL) {
		STAILQ_REMOVE_HEAD(&table->pooled, link);
		table->pooled_count--;
		return shared;
	}
	if ((shared = malloc(sizeof *shared)) == NULL)
		return NULL;
	shared->part = table->last_part = table->last_part % (MG_PART_INDEX - 1) + 1;
	shared->block = mg_segment_create(&table->segments, shared->part, BLOCK_BYTES, &shared->fd);
	if (shared->block == NULL || !mg_segment_reserve(shared->fd, BLOCK_BYTES)) {
		destroy(table, shared);
		return NULL;
	}
	return shared;
}

/* The whole page, since the next worker may be another tenant's. */
void
shm_table_clear_block(struct shared_block *shared)
{
	memset(shared->block, 0, BLOCK_BYTES);
}

void
shm_table_return_block(struct shm_table *table, struct shared_block *shared, bool unmapped)
{
	if (!unmapped || table->pooled_count == MAX_POOLED_BLOCKS) {
		destroy(table, shared);
		return;
	}
	shm_table_clear_block(shared);
	STAILQ_INSERT_HEAD(&table->pooled, shared, link);
	table->pooled_count++;
}
