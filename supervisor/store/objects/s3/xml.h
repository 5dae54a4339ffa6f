/* supervisor/store/objects/s3/xml.h: the elements of a store's reply. */
#pragma once
#include "protocol/text/buffer.h"

/* Calls visit() at the end of each element, with its text if it has no elements inside. Returns
 * whether the document is well formed, and has that root. */
bool xml_each(const struct mg_buffer *document, const char *root,
    void (*visit)(void *, const char *name, const char *text), void *);
/* Fills an empty buffer with the text of the first element of that name, if there is any. */
bool xml_find(
    const struct mg_buffer *document, const char *root, const char *name, struct mg_buffer *text);
