#include "tests/clients/parsing/parsing.h"

int
main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (strcmp(argv[1], "control") == 0)
		test_control();
	else
		test_rows();
	return 0;
}
