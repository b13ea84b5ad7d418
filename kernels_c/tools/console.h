/* Messages of edgeconv-run. */
#pragma once

#include <stdio.h>

#include "edgeconv.h"

enum { EXIT_MISMATCH = 1, EXIT_BAD_INPUT = 2 };

/* Prints one line. Control characters, which a model's names may hold, are shown as escapes. */
void print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints an error and exits with EXIT_BAD_INPUT. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Fails with the library's message unless status is EDGECONV_OK. */
void check(edgeconv_status status);
