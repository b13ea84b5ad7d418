#include "tools/console.h"

#include <stdarg.h>
#include <stdlib.h>

static void print_escaped(FILE *stream, const char *format, va_list arguments) {
  char line[4096];
  vsnprintf(line, sizeof line, format, arguments);
  for (const unsigned char *c = (const unsigned char *)line; *c; c++) {
    if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) { /* the C1 controls, in UTF-8 */
      fprintf(stream, "\\x%02x", *++c);
    } else if (*c < 0x20 || *c == 0x7f) {
      fprintf(stream, "\\x%02x", *c);
    } else {
      fputc(*c, stream);
    }
  }
  fputc('\n', stream);
}

void print_line(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_escaped(stream, format, arguments);
  va_end(arguments);
}

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("error: ", stderr);
  print_escaped(stderr, format, arguments);
  va_end(arguments);
  exit(EXIT_BAD_INPUT);
}

void check(edgeconv_status status) {
  if (status != EDGECONV_OK) fail("%s", edgeconv_last_error());
}
