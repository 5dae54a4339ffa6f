/* Runs a target on the files that are named, without libFuzzer. Their paths must be absolute. */
#include "tests/fuzz/fuzz.h"

#define LARGEST_INPUT (1 << 20)

int
main(int argc, char **argv)
{
	static uint8_t bytes[LARGEST_INPUT];

	REQUIRE(argc > 1);
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "re");
		size_t size;
		char *input;

		fprintf(stderr, "%s\n", argv[i]);
		REQUIRE(file != NULL);
		size = fread(bytes, 1, sizeof bytes, file);
		REQUIRE(feof(file));
		fclose(file);
		input = fuzz_text(bytes, size);
		LLVMFuzzerTestOneInput((const uint8_t *)input, size);
		free(input);
	}
	return 0;
}
