/* tools/libmg/transport/transfer.h: the bytes of an exchange, between libcurl and memory or a
 * descriptor. The callbacks take the exchange as their argument. */
#pragma once
#include "tools/libmg/transport/exchange.h"

size_t transfer_header(char *, size_t, size_t, void *);
size_t transfer_receive(char *, size_t, size_t, void *);
size_t transfer_send(char *, size_t, size_t, void *);
/* What is left to read from a descriptor, or -1 if that cannot be told. */
int64_t transfer_size(int fd);
/* Checks the deadline and runs the tick. False has set the exchange's end and its outcome. */
bool transfer_may_go_on(struct exchange *);
