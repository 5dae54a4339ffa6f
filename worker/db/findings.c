#include "worker/db/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "protocol/api/json.h"
#include "worker/job.h"

bool
findings_add(struct worker *worker, json_t *findings, const char *format, ...)
{
	char text[FINDING_SIZE];
	json_t *line, *earlier;
	va_list args;
	size_t i;

	if (findings == NULL || json_array_size(findings) >= MOST_FINDINGS)
		return true;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	line = mg_json_text(text);
	json_array_foreach(findings, i, earlier) {
		if (json_equal(earlier, line)) {
			json_decref(line);
			return true;
		}
	}
	return json_array_append_new(findings, line) == 0 || job_fail_memory(worker);
}
