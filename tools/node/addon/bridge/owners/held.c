#include "tools/node/addon/bridge/owners/held.h"

#include <stdlib.h>

#define FIRST_COUNT 16

static bool
grow(struct held *held)
{
	uint32_t count = held->count > 0 ? 2 * held->count : FIRST_COUNT;
	struct held_place *places = reallocarray(held->places, count, sizeof *places);

	if (places == NULL)
		return false;
	for (uint32_t i = held->count; i < count; i++)
		places[i] = (struct held_place){ .next_vacant = i + 1 };
	held->places = places;
	held->count = count;
	return true;
}

bool
held_add(struct held *held, struct box *box, uint32_t *number)
{
	if (held->first_vacant == held->count && !grow(held))
		return false;
	*number = held->first_vacant;
	held->first_vacant = held->places[*number].next_vacant;
	held->places[*number].box = box;
	return true;
}

struct box *
held_find(const struct held *held, uint32_t number)
{
	return number < held->count ? held->places[number].box : NULL;
}

struct box *
held_remove(struct held *held, uint32_t number)
{
	struct box *box = held_find(held, number);

	if (box != NULL) {
		held->places[number] = (struct held_place){ .next_vacant = held->first_vacant };
		held->first_vacant = number;
	}
	return box;
}
