/* A control block that holds anything, as mgd and mgctl read it. Each line "b POKES" scribbles on
 * a block that was opened with generation 1. */
#include "shm/block.h"

#include "tests/fuzz/fuzz.h"

#define GENERATION 1

static void
check_reading(const struct mg_block *block)
{
	struct mg_word word = mg_block_word(block, GENERATION);
	char operation[MG_OPERATION_SIZE];
	struct mg_receipt receipt;

	REQUIRE(!word.open || (word.phase <= MG_COMMIT_CRITICAL && word.poison < MG_NREASONS));
	REQUIRE(!word.open || !mg_block_word(block, GENERATION + 1).open);
	if (mg_block_receipt(block, &receipt)) {
		REQUIRE((receipt.committed_statements > 0) == (receipt.epoch > 0));
		REQUIRE(receipt.committed_statements <= (uint64_t)receipt.statement_index + 1);
	}
	mg_block_operation(block, operation);
	REQUIRE(operation[strspn(operation, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '\0');
}

/* Poison either keeps the worker out of the fence, or says that it did not. */
static void
check_poison(struct mg_block *block)
{
	struct mg_word before = mg_block_word(block, GENERATION);
	uint64_t raw = block->word;
	enum mg_cancel answer = mg_block_poison(block, GENERATION, MG_REASON_REQUEST);

	if (!before.open) {
		REQUIRE(answer == MG_CANCEL_FINISHED && block->word == raw);
	} else if (before.phase == MG_COMMIT_CRITICAL) {
		REQUIRE(answer == MG_CANCEL_LATE && mg_block_check(block, GENERATION));
		REQUIRE(!mg_block_move(block, GENERATION, MG_EXECUTING));
	} else {
		REQUIRE(answer == (before.poison ? MG_CANCEL_ALREADY : MG_CANCEL_ACCEPTED));
	}
	REQUIRE(!mg_block_move(block, GENERATION, MG_COMMIT_CRITICAL));
	REQUIRE(!mg_block_check(block, GENERATION));
	REQUIRE(mg_block_close(block, GENERATION).open == before.open);
	REQUIRE(!mg_block_word(block, GENERATION).open);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct mg_block block = { 0 };
	struct step step;

	mg_block_open(&block, GENERATION, INT64_MAX, MG_QUEUED, &(struct mg_receipt){ 0 });
	for (const char *rest = text; step_next(&rest, &step);) {
		step_poke(&step, 0, &block, sizeof block);
		check_reading(&block);
	}
	check_poison(&block);
	free(text);
	return 0;
}
