#include "tools/libmg/transport/curl.h"

#include <dlfcn.h>
#include <pthread.h>

#include "tools/libmg/outcome.h"

#ifndef MG_LIBCURL
#define MG_LIBCURL "libcurl-gnutls.so.4"
#endif

struct libcurl libcurl;
static char problem[MGC_MESSAGE_SIZE];

static void
load(void)
{
	void *library = dlopen(MG_LIBCURL, RTLD_LAZY | RTLD_LOCAL);
	CURLcode code;

#define AND_FIND(name) &&(libcurl.name = dlsym(library, "curl_" #name)) != NULL
	if (!(library != NULL LIBCURL_FUNCTIONS(AND_FIND)))
		TEXT_SET(problem, dlerror());
	else if ((code = libcurl.global_init(CURL_GLOBAL_DEFAULT)) != CURLE_OK)
		TEXT_SET(problem, libcurl.easy_strerror(code));
}

bool
libcurl_load(struct mgc_outcome *outcome)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return *problem == '\0' ||
	    outcome_fail(
		outcome, MGC_SYSTEM, "SYSTEM_ERROR", "could not load libcurl: %s", problem);
}
