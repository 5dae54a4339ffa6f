#include "protocol/system/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#ifndef MG_LIBCURL
#define MG_LIBCURL "libcurl-gnutls.so.4"
#endif

struct libcurl libcurl;
static char problem[512];

static void
load(void)
{
	void *library = dlopen(MG_LIBCURL, RTLD_LAZY | RTLD_LOCAL);
	CURLcode code;

#define AND_FIND(name) &&(libcurl.name = dlsym(library, "curl_" #name)) != NULL
	if (!(library != NULL LIBCURL_FUNCTIONS(AND_FIND)))
		snprintf(problem, sizeof problem, "%s", dlerror());
	else if ((code = libcurl.global_init(CURL_GLOBAL_DEFAULT)) != CURLE_OK)
		snprintf(problem, sizeof problem, "%s", libcurl.easy_strerror(code));
}

const char *
mg_libcurl_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return *problem != '\0' ? problem : NULL;
}
