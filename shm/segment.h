/* shm/segment.h: the POSIX shared-memory objects of one supervisor.
 * They are named /mudguard-DEVICE-INODE-RANDOM-PART, mode 0600. Device and inode are those of the
 * data directory, so mgctl and the next supervisor can find them; the random number keeps other
 * users from taking a name first. PART is "index", "lobby", or the number of a worker's block.
 * Functions that fail set errno. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mg_segments {
	char prefix[80];
};

/* Parts other than these two are workers' blocks. */
#define MG_PART_LOBBY 0U
#define MG_PART_INDEX UINT32_MAX

/* Removes what earlier supervisors of this directory left, and picks new names. */
bool mg_segments_claim(struct mg_segments *, int data_fd);
/* Finds the names in use. ENOENT if there are none. */
bool mg_segments_find(struct mg_segments *, int data_fd);

/* Both map size bytes. Creating reserves no memory, and hands the descriptor to the caller. */
void *mg_segment_create(const struct mg_segments *, uint32_t part, size_t size, int *fd);
void *mg_segment_attach(const struct mg_segments *, uint32_t part, size_t size, bool writable);
/* Backs the first size bytes, so that a full /dev/shm is an error here and not a SIGBUS later. */
bool mg_segment_reserve(int fd, size_t size);
void mg_segment_remove(const struct mg_segments *, uint32_t part);
