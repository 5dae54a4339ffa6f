/* protocol/system/curl.h: libcurl, loaded when it is first needed.
 * With the thirty libraries behind it, loading takes several times as long as a program's own
 * start. This way a client spends that time while a private mgd starts, and mgd only if its
 * archive is in S3. */
#pragma once
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(X) \
	X(global_init) \
	X(getdate) \
	X(free) \
	X(slist_append) \
	X(slist_free_all) \
	X(easy_init) \
	X(easy_escape) \
	X(easy_getinfo) \
	X(easy_reset) \
	X(easy_setopt) \
	X(easy_strerror) \
	X(easy_cleanup) \
	X(multi_init) \
	X(multi_add_handle) \
	X(multi_perform) \
	X(multi_poll) \
	X(multi_info_read) \
	X(multi_remove_handle) \
	X(multi_cleanup) \
	X(url) \
	X(url_set) \
	X(url_cleanup)

#define LIBCURL_AS_MEMBER(name) __typeof__(curl_##name) *(name);
struct libcurl {
	LIBCURL_FUNCTIONS(LIBCURL_AS_MEMBER)
};

/* Usable once mg_libcurl_load() has succeeded. */
extern struct libcurl libcurl;
/* Returns NULL, or why it could not. */
const char *mg_libcurl_load(void);
