#include "worker/process/nursery.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
#define BYTES (128 << 10)
#define FIRST_BYTES (32 << 10) /* about what a point query takes */
#define UNIT 16 /* of sizes, and malloc()'s alignment */
#define MOST_UNITS 320 /* of one piece: room for a page in SQLite's cache */
#define HEAD sizeof(size_t) /* before each piece: its size in units, the head included */

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);
/* Only where the linker has replaced malloc(). */
__attribute__((weak)) size_t __real_malloc_usable_size(void *);

/* Places are counted in units from its start. A freed piece is reused only for its own size. */
static _Alignas(PAGE) union {
	struct {
		uint16_t next; /* the first place never used; 0 until the nursery is open */
		uint16_t
		    freed[MOST_UNITS + 1]; /* for each size, a list; each piece names the next */
	} lists;
	char bytes[BYTES];
} nursery;
_Static_assert(BYTES / UNIT <= UINT16_MAX, "a place fits in the lists");

void
nursery_open(void)
{
	/* One call is cheaper than a fault for each page. If it fails, the faults still happen. */
	madvise(&nursery, FIRST_BYTES, MADV_POPULATE_WRITE);
	nursery.lists.next = (sizeof nursery.lists + HEAD + UNIT - 1) / UNIT;
}

static bool
holds(const void *piece)
{
	return (uintptr_t)piece - (uintptr_t)&nursery < BYTES;
}

static size_t
units_of(const void *piece)
{
	size_t units;

	memcpy(&units, (const char *)piece - HEAD, HEAD);
	return units;
}

static void *
take(size_t size)
{
	size_t units = (size + HEAD + UNIT - 1) / UNIT, place;
	char *piece;

	if (size > (size_t)MOST_UNITS * UNIT - HEAD || nursery.lists.next == 0)
		return NULL;
	if ((place = nursery.lists.freed[units]) != 0) {
		piece = nursery.bytes + place * UNIT;
		memcpy(&nursery.lists.freed[units], piece, sizeof(uint16_t));
		return piece;
	}
	if ((place = nursery.lists.next) + units > BYTES / UNIT)
		return NULL;
	nursery.lists.next = (uint16_t)(place + units);
	piece = nursery.bytes + place * UNIT;
	memcpy(piece - HEAD, &units, HEAD);
	return piece;
}

void *
nursery_malloc(size_t size)
{
	void *piece = take(size);

	return piece != NULL ? piece : __libc_malloc(size);
}

void *
nursery_calloc(size_t count, size_t size)
{
	size_t bytes;
	void *piece = __builtin_mul_overflow(count, size, &bytes) ? NULL : take(bytes);

	return piece != NULL ? memset(piece, 0, bytes) : __libc_calloc(count, size);
}

void
nursery_free(void *piece)
{
	uint16_t *list;

	if (!holds(piece)) {
		__libc_free(piece);
		return;
	}
	list = &nursery.lists.freed[units_of(piece)];
	memcpy(piece, list, sizeof *list);
	*list = (uint16_t)(((char *)piece - nursery.bytes) / UNIT);
}

size_t
nursery_malloc_usable_size(void *piece)
{
	return holds(piece) ? units_of(piece) * UNIT - HEAD : __real_malloc_usable_size(piece);
}

void *
nursery_realloc(void *old, size_t size)
{
	size_t had;
	void *piece;

	if (old == NULL)
		return nursery_malloc(size);
	if (!holds(old))
		return __libc_realloc(old, size);
	if (size <= (had = nursery_malloc_usable_size(old)))
		return old;
	if ((piece = nursery_malloc(size)) != NULL) {
		memcpy(piece, old, had);
		nursery_free(old);
	}
	return piece;
}
