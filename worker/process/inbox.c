#include "worker/process/inbox.h"

#include <bsd/sys/queue.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct batch {
	STAILQ_ENTRY(batch) link;
	size_t taken, length;
	char bytes[];
};

static STAILQ_HEAD(, batch) batches = STAILQ_HEAD_INITIALIZER(batches);
static struct mg_block *blocks[MG_FEED_BLOCKS];

static void
map_block(uint32_t number, struct mg_parcel *parcel)
{
	if (number >= MG_FEED_BLOCKS || parcel->nfds != 1 ||
	    (blocks[number] = mmap(NULL, sizeof(struct mg_block), PROT_READ | PROT_WRITE,
		 MAP_SHARED, parcel->fds[0], 0)) == MAP_FAILED)
		_exit(EXIT_FAILURE);
	mg_parcel_close(parcel);
}

static void
keep_batch(const struct mg_parcel *parcel)
{
	struct batch *batch = malloc(sizeof *batch + parcel->length);

	if (batch == NULL)
		_exit(EXIT_FAILURE);
	*batch = (struct batch){ .length = parcel->length };
	memcpy(batch->bytes, parcel->payload, parcel->length);
	STAILQ_INSERT_TAIL(&batches, batch, link);
}

bool
inbox_store(const struct mg_message *message, struct mg_parcel *parcel)
{
	if (message->type == MG_MSG_BLOCK)
		map_block(message->block, parcel);
	else if (message->type == MG_MSG_FEED)
		keep_batch(parcel);
	else
		return false;
	return true;
}

bool
inbox_take(struct mg_run *run, struct mg_block **block, struct mg_parcel *items)
{
	struct batch *batch = STAILQ_FIRST(&batches);
	struct mg_fed fed;

	if (batch != NULL && batch->taken == batch->length) {
		STAILQ_REMOVE_HEAD(&batches, link);
		free(batch);
		batch = STAILQ_FIRST(&batches);
	}
	if (batch == NULL)
		return false;
	memcpy(&fed, batch->bytes + batch->taken, sizeof fed);
	*run = fed.run;
	*block = blocks[fed.block];
	*items = (struct mg_parcel){ .payload = batch->bytes + batch->taken + sizeof fed,
		.length = fed.length };
	batch->taken += sizeof fed + fed.length;
	return true;
}
