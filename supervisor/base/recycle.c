#include "supervisor/base/recycle.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define STEP 128 /* between the sizes of two shelves */
#define SHELVES 32
#ifdef __SANITIZE_ADDRESS__
#define ON_A_SHELF 0 /* so that a use after the free is seen */
#else
#define ON_A_SHELF 32
#endif

static struct shelf {
	void *first; /* each begins with a pointer to the next */
	int count;
} shelves[SHELVES];

void *
recycle_take(size_t size)
{
	size_t steps = (size + STEP - 1) / STEP;
	void *memory = steps < SHELVES ? shelves[steps].first : NULL;

	if (memory == NULL)
		return malloc(steps * STEP);
	shelves[steps].first = *(void **)memory;
	shelves[steps].count--;
	return memory;
}

void *
recycle_take_zeroed(size_t size)
{
	void *memory = recycle_take(size);

	return memory != NULL ? memset(memory, 0, size) : NULL;
}

void
recycle_give(void *memory)
{
	size_t steps = malloc_usable_size(memory) / STEP;

	if (steps == 0 || steps >= SHELVES || shelves[steps].count == ON_A_SHELF) {
		free(memory);
		return;
	}
	*(void **)memory = shelves[steps].first;
	shelves[steps].first = memory;
	shelves[steps].count++;
}
