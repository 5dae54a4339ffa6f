/* supervisor/process/shm_table.h: mgd's side of shared memory: index slots, and workers' blocks. */
#pragma once
#include "shm/index.h"
#include "supervisor/server.h"

/* A worker's block. It comes back only when that worker has exited. */
struct shared_block {
	struct mg_block *block;
	uint32_t part;
	int fd;
	STAILQ_ENTRY(shared_block) link;
};

/* Call only once the last supervisor's workers are gone: it removes their segments. */
bool board_open(struct server *, struct mg_error *);
/* Removes the segments' names. Their memory stays mapped until mgd exits. */
void board_close(struct server *);

bool board_slot_take(struct board *, uint32_t *slot, struct mg_error *);
void board_slot_return(struct board *, uint32_t slot);
struct mg_block *board_lobby_block(struct board *, uint32_t slot);
void board_publish(struct board *, uint32_t slot, const struct mg_index_entry *);
/* Never 0, and never the same twice. */
uint64_t board_generation(struct board *);

/* NULL with errno set. */
struct shared_block *board_block_take(struct board *);
/* Unless it is sure that nobody still maps the block, it is destroyed and not reused. */
void board_block_return(struct board *, struct shared_block *, bool unmapped);
