/* supervisor/process/shm_table.h: mgd's side of shared memory: the index's entries, and workers'
 * blocks. */
#pragma once
#include "protocol/api/error.h"
#include "shm/index.h"
#include <bsd/sys/queue.h>

/* A worker's block. It comes back only when that worker has exited. */
struct shared_block {
	struct mg_block *block;
	uint32_t part;
	int fd;
	STAILQ_ENTRY(shared_block) link;
};

/* Call only once the last supervisor's workers are gone: it removes their segments. */
struct shm_table *shm_table_open(int data_fd, struct mg_error *);
/* Removes the segments' names. Their memory stays mapped until mgd exits. */
void shm_table_close(struct shm_table *);

bool shm_table_take_entry(struct shm_table *, uint32_t *position, struct mg_error *);
void shm_table_return_entry(struct shm_table *, uint32_t position);
struct mg_block *shm_table_lobby_block(struct shm_table *, uint32_t position);
void shm_table_publish(struct shm_table *, uint32_t position, const struct mg_index_entry *);
/* Never 0, and never the same twice. */
uint64_t shm_table_generation(struct shm_table *);

/* NULL with errno set. */
struct shared_block *shm_table_take_block(struct shm_table *);
/* For whoever reuses a block without returning it. */
void shm_table_clear_block(struct shared_block *);
/* Unless it is sure that nobody still maps the block, it is destroyed and not reused. */
void shm_table_return_block(struct shm_table *, struct shared_block *, bool unmapped);
