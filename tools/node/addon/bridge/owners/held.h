/* tools/node/addon/bridge/owners/held.h: boxes that JavaScript names by a number, and always
 * releases. Tying a box to an object that can be collected would cost a query several microseconds.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Zero is empty. */
struct held {
	struct held_place {
		struct box *box; /* NULL while it is vacant */
		uint32_t next_vacant;
	} * places;
	uint32_t count;
	uint32_t first_vacant; /* the count, if none is */
};

/* False without memory. */
bool held_add(struct held *, struct box *, uint32_t *number);
/* Both give NULL for a number that names no box. */
struct box *held_find(const struct held *, uint32_t number);
struct box *held_remove(struct held *, uint32_t number);
