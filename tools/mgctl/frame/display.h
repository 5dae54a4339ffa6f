/* tools/mgctl/frame/display.h: text and numbers as people read them. */
#pragma once
#include "protocol/text/text.h"
#include "protocol/text/units.h"

/* Of escaped text: the columns it takes, and how many of its bytes fit in so many columns. */
size_t display_width(const char *, size_t length);
size_t display_fit(const char *, size_t length, size_t columns);

/* Rounded: "1.5MiB"; "250ms", "4.2s", "3m05s", "2h10m"; "3.2M"; "2027-01-02 07:44:37Z". The text
 * lasts to the end of the statement that the call stands in. */
struct mg_unit_text display_size(int64_t bytes);
struct mg_unit_text display_duration(int64_t ms);
struct mg_unit_text display_count(int64_t);
struct mg_unit_text display_time(int64_t unix_ms);
