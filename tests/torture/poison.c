/* poison DATA: for each line "QUERY_ID MICROSECONDS", finds the query in shared memory as mgctl
 * does, and poisons it. It waits that long between its last look at the index and the poisoning, so
 * the block may be another query's by then. It answers each line with the cancel's outcome, or with
 * "unseen". */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "protocol/api/status.h"
#include "tools/mgctl/live/memory.h"

static useconds_t delay;

enum mg_cancel __real_mg_block_poison(struct mg_block *, uint64_t, enum mg_reason);
enum mg_cancel __wrap_mg_block_poison(struct mg_block *, uint64_t, enum mg_reason);

enum mg_cancel
__wrap_mg_block_poison(struct mg_block *block, uint64_t generation, enum mg_reason reason)
{
	usleep(delay);
	return __real_mg_block_poison(block, generation, reason);
}

static bool
find(const struct memory *memory, const struct mg_id *id, struct live_query *seen)
{
	for (uint32_t number = 0; number < memory_entries(memory); number++)
		if (memory_look(memory, number, seen) &&
		    memcmp(seen->entry.id, id, sizeof *id) == 0)
			return true;
	return false;
}

int
main(int argc, char **argv)
{
	int data_fd = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECTORY) : -1;
	struct memory memory = { 0 };
	struct live_query seen;
	struct mg_id id;
	char line[128];

	if (data_fd == -1)
		errx(2, "usage: poison DATA");
	while (fgets(line, sizeof line, stdin) != NULL) {
		size_t length = strcspn(line, " ");
		const char *answer = "unseen";

		if (!mg_id_parse(line, length, &id))
			errx(2, "a line must start with a query id");
		if (memory_attach(&memory, data_fd) == NULL && find(&memory, &id, &seen)) {
			delay = (useconds_t)strtoul(line + length, NULL, 10);
			answer = mg_cancel_names[memory_poison(&memory, &seen)];
		}
		dprintf(STDOUT_FILENO, "%s\n", answer);
	}
	memory_detach(&memory);
	return 0;
}
