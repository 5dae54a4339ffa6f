/* Reads a short Arrow stream. For each place at which it could fail, prints what mgd would then
 * have sent, as a line of hex. */
#include <stdio.h>

#include "protocol/rows/arrow/ipc.h"

int
main(void)
{
	static char stream[4096];
	size_t size = fread(stream, 1, sizeof stream, stdin);

	for (size_t cut = 0; cut <= size; cut++) {
		struct mg_arrow_position at = { 0 };
		char byte;

		mg_arrow_advance(&at, stream, cut / 2);
		mg_arrow_advance(&at, stream + cut / 2, cut - cut / 2);
		for (size_t i = 0; i < cut; i++)
			printf("%02hhx", stream[i]);
		while (mg_arrow_break(&at, &byte, 1) > 0)
			printf("%02hhx", byte);
		putchar('\n');
	}
	return 0;
}
