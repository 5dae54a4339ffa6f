#include "shm/block.h"

#include <string.h>

#include "shm/clock.h"

/* The word: bits 0-7 phase, 8-15 poison, 16-63 generation. */
#define POISON_SHIFT 8
#define GENERATION_SHIFT 16
#define FIELD_MASK 0xffU

/* A working worker cannot win this many races in a row. A hostile one must not keep mgd spinning.
 */
#define MAX_TRIES 1000

static uint64_t
pack(uint64_t generation, enum mg_state phase, enum mg_reason poison)
{
	return generation << GENERATION_SHIFT | (uint64_t)poison << POISON_SHIFT | (uint64_t)phase;
}

static struct mg_word
unpack(uint64_t raw, uint64_t generation)
{
	unsigned phase = raw & FIELD_MASK, poison = raw >> POISON_SHIFT & FIELD_MASK;

	if (phase > MG_COMMIT_CRITICAL || poison >= MG_NREASONS ||
	    raw != pack(generation, phase, poison))
		return (struct mg_word){ .phase = MG_COMPLETED };
	return (struct mg_word){ .open = true, .phase = phase, .poison = poison };
}

struct mg_word
mg_block_word(const struct mg_block *block, uint64_t generation)
{
	return unpack(atomic_load(&block->word), generation);
}

enum mg_cancel
mg_block_poison(struct mg_block *block, uint64_t generation, enum mg_reason reason)
{
	uint64_t raw = atomic_load(&block->word);

	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct mg_word word = unpack(raw, generation);
		bool fenced = word.phase == MG_COMMIT_CRITICAL;

		if (!word.open)
			break;
		if (word.poison != MG_REASON_NONE)
			return fenced ? MG_CANCEL_LATE : MG_CANCEL_ALREADY;
		if (atomic_compare_exchange_strong(
			&block->word, &raw, pack(generation, word.phase, reason)))
			return fenced ? MG_CANCEL_LATE : MG_CANCEL_ACCEPTED;
	}
	return MG_CANCEL_FINISHED;
}

bool
mg_block_receipt(const struct mg_block *block, struct mg_receipt *out)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		uint32_t seq = atomic_load(&block->receipt_seq);
		struct mg_receipt copy = block->receipts[seq % 2];

		atomic_thread_fence(memory_order_acquire);
		if (seq != atomic_load(&block->receipt_seq))
			continue;
		if (!mg_receipt_valid(&copy))
			return false;
		*out = copy;
		return true;
	}
	return false;
}

void
mg_block_operation(const struct mg_block *block, char out[MG_OPERATION_SIZE])
{
	size_t length = 0;

	memcpy(out, block->progress.operation, MG_OPERATION_SIZE);
	while (length < MG_OPERATION_SIZE - 1 && out[length] >= 'A' && out[length] <= 'Z')
		length++;
	memset(out + length, 0, MG_OPERATION_SIZE - length);
}

void
mg_block_open(struct mg_block *block, uint64_t generation, int64_t deadline_ns, enum mg_state phase,
    const struct mg_receipt *receipt)
{
	block->version = MG_SHM_VERSION;
	block->receipts[0] = block->receipts[1] = *receipt;
	memset(&block->progress, 0, sizeof block->progress);
	atomic_store(&block->deadline_ns, deadline_ns);
	atomic_store(&block->word, pack(generation, phase, MG_REASON_NONE));
}

struct mg_word
mg_block_close(struct mg_block *block, uint64_t generation)
{
	uint64_t closed = pack(generation, MG_COMPLETED, MG_REASON_NONE);

	return unpack(atomic_exchange(&block->word, closed), generation);
}

bool
mg_block_claim(struct mg_block *block, uint64_t generation)
{
	uint64_t raw = atomic_load(&block->word);

	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct mg_word word = unpack(raw, generation);

		if (!word.open || word.phase != MG_QUEUED)
			break;
		if (atomic_compare_exchange_strong(
			&block->word, &raw, pack(generation, MG_PLANNING, word.poison)))
			return true;
	}
	return false;
}

bool
mg_block_move(struct mg_block *block, uint64_t generation, enum mg_state phase)
{
	uint64_t raw = atomic_load(&block->word);
	struct mg_word word;

	do {
		word = unpack(raw, generation);
		if (!word.open || mg_word_stopped(word))
			return false;
	} while (!atomic_compare_exchange_weak(
	    &block->word, &raw, pack(generation, phase, word.poison)));
	return word.poison == MG_REASON_NONE;
}

bool
mg_block_check(struct mg_block *block, uint64_t generation)
{
	struct mg_word word = mg_block_word(block, generation);

	if (word.phase == MG_COMMIT_CRITICAL)
		return true;
	if (!word.open || word.poison != MG_REASON_NONE)
		return false;
	if (mg_now_ns() < atomic_load(&block->deadline_ns))
		return true;
	mg_block_poison(block, generation, MG_REASON_DEADLINE);
	return false;
}

void
mg_block_publish(struct mg_block *block, const struct mg_receipt *receipt)
{
	uint32_t next = atomic_load(&block->receipt_seq) + 1;

	atomic_thread_fence(memory_order_release);
	block->receipts[next % 2] = *receipt;
	atomic_store(&block->receipt_seq, next);
}
