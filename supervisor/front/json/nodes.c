#include "supervisor/front/json/nodes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "protocol/api/json.h"

#define SLAB_BYTES ((size_t)1 << 20)
#define SMALL_BYTES ((size_t)64 << 10)
#define MAX_NODE_BYTES (SLAB_BYTES / 16)

struct slab {
	atomic_size_t references; /* its nodes, and the thread that cuts from it */
	size_t used;
};

/* It stands before each node. No node of jansson's needs more alignment than a pointer. */
struct mark {
	struct slab *slab; /* NULL for one from the heap */
};

static struct {
	struct slab slab;
	char room[SMALL_BYTES];
} small = { .slab.references = 1 };

static _Thread_local bool slabs_wanted, small_wanted;
static _Thread_local struct slab *open_slab;

static void
slab_unref(struct slab *slab)
{
	if (slab != NULL && --slab->references == 0)
		munmap(slab, SLAB_BYTES);
}

static struct mark *
cut_from(struct slab *slab, size_t size)
{
	struct mark *mark = (void *)((char *)slab + slab->used);

	mark->slab = slab;
	slab->used += roundup(size, sizeof *mark);
	slab->references++;
	return mark;
}

static struct mark *
cut(size_t size)
{
	struct slab *slab = open_slab;

	if (slab == NULL || slab->used + size > SLAB_BYTES) {
		slab = mmap(
		    NULL, SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (slab == MAP_FAILED)
			return NULL;
		*slab = (struct slab){ .references = 1, .used = sizeof *slab };
		slab_unref(open_slab);
		open_slab = slab;
	}
	return cut_from(slab, size);
}

void *
node_allocate(size_t size)
{
	struct mark *mark = NULL;

	if (small_wanted && size <= MAX_NODE_BYTES &&
	    small.slab.used + sizeof *mark + size <= sizeof small)
		mark = cut_from(&small.slab, sizeof *mark + size);
	else if (slabs_wanted && size <= MAX_NODE_BYTES)
		mark = cut(sizeof *mark + size);
	if (mark == NULL && (mark = mg_json_allocate(sizeof *mark + size)) != NULL)
		mark->slab = NULL;
	return mark != NULL ? mark + 1 : NULL;
}

void
node_free(void *node)
{
	struct mark *mark = (struct mark *)node - 1;

	if (mark->slab != NULL)
		slab_unref(mark->slab);
	else
		free(mark);
}

void
nodes_begin_slabs(void)
{
	slabs_wanted = true;
}

void
nodes_begin_small(void)
{
	if (small.slab.references == 1)
		small.slab.used = sizeof small.slab;
	small_wanted = true;
}

void
nodes_end_slabs(void)
{
	slab_unref(open_slab);
	open_slab = NULL;
	slabs_wanted = small_wanted = false;
}
