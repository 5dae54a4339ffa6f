/* protocol/system/file.h: reading and writing files whole. A failure leaves its cause in errno. */
#pragma once
#include <stdint.h>

#include "protocol/text/buffer.h"

bool mg_file_write(int fd, const void *bytes, size_t length, uint64_t offset);
/* Appends the rest of the file, but stops once the buffer is longer than the limit. */
bool mg_file_read(int fd, struct mg_buffer *, size_t limit);
/* Syncs the names in a folder. */
bool mg_folder_sync(const char *path);

/* The type of a local descriptor, or -1, that is closed when its block is left. errno is kept. */
#define MG_AUTO_FD __attribute__((cleanup(mg_file_close))) int
void mg_file_close(const int *fd);
