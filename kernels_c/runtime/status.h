/* Failing with a message, and small arithmetic that every file needs. */
#pragma once

#include "edgeconv.h"

typedef edgeconv_status ec_status;

enum { EC_MESSAGE_BYTES = 2048 };

/* Sets this thread's error message. */
void ec_set_error(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
/* Puts "PLACE: " before the message. */
void ec_locate_error(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

#define EC_FAIL(status, ...) (ec_set_error(__VA_ARGS__), (status))

#define EC_TRY(call)                            \
  do {                                          \
    ec_status status_ = (call);                 \
    if (status_ != EDGECONV_OK) return status_; \
  } while (0)

#define EC_REQUIRE(condition, status, ...)                 \
  do {                                                     \
    if (!(condition)) return EC_FAIL(status, __VA_ARGS__); \
  } while (0)

/* The model or its data is wrong unless the condition holds. */
#define EC_CHECK(condition, ...) EC_REQUIRE(condition, EDGECONV_BAD_MODEL, __VA_ARGS__)
/* The model may be right, but we cannot run it unless the condition holds. */
#define EC_SUPPORT(condition, ...) EC_REQUIRE(condition, EDGECONV_UNSUPPORTED, __VA_ARGS__)
/* Returns from the caller if an allocation gave NULL. The allocator has set the message. */
#define EC_ALLOCATED(pointer)                  \
  do {                                         \
    if (!(pointer)) return EDGECONV_NO_MEMORY; \
  } while (0)

#define EC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define EC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define EC_CLAMP(x, low, high) EC_MIN(EC_MAX(x, low), high)
#define EC_DIV_UP(a, b) (((a) + (b) - 1) / (b))
#define EC_ROUND_UP(a, b) (EC_DIV_UP(a, b) * (b))
#define EC_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define EC_INLINE static inline __attribute__((always_inline))

/* A threshold of speed. Sanitizer builds take the second value, so that small models reach the code
 * that is meant for large ones. */
#ifdef EC_SANITIZED
#define EC_TUNED(value, small) (small)
#else
#define EC_TUNED(value, small) (value)
#endif

/* a + b and a * b, or SIZE_MAX, which every allocation refuses, if that overflows. */
static inline size_t ec_size_add(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }

static inline size_t ec_size_mul(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
