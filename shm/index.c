#include "shm/index.h"

#define MAX_TRIES 1000

void
mg_index_write(struct mg_index *index, uint32_t number, const struct mg_index_entry *entry)
{
	_Atomic uint32_t *seq = &index->entries[number].seq;
	uint32_t before = atomic_load_explicit(seq, memory_order_relaxed);

	atomic_store_explicit(seq, before + 1, memory_order_relaxed);
	atomic_thread_fence(memory_order_release);
	index->entries[number].value = *entry;
	atomic_store_explicit(seq, before + 2, memory_order_release);
}

bool
mg_index_read(const struct mg_index *index, uint32_t number, struct mg_index_entry *out)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		uint32_t seq = atomic_load(&index->entries[number].seq);

		*out = index->entries[number].value;
		atomic_thread_fence(memory_order_acquire);
		if (seq % 2 == 0 && seq == atomic_load(&index->entries[number].seq))
			return out->generation != 0;
	}
	return false;
}
