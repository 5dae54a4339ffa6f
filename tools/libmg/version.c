#include "tools/libmg/mg.h"

const char *
mgc_version(void)
{
	return MG_VERSION;
}
