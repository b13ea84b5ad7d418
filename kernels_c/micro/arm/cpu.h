/* What this ARM CPU runs, as Linux and Android report it. The bits are those of the kernel's
 * asm/hwcap.h, which older toolchains lack. */
#pragma once

#include <stdbool.h>

#ifdef __linux__
#include <sys/auxv.h>
#define HAS(word, bit) (getauxval(word) >> bit & 1)
#else
#define HAS(word, bit) false
#endif

#ifdef __aarch64__
static inline bool has_neon(void) { return true; }
static inline bool has_dotprod(void) { return HAS(AT_HWCAP, 20); }
static inline bool has_i8mm(void) { return has_dotprod() && HAS(AT_HWCAP2, 13); }
#else
/* With VFPv4 for its fused multiply-add: Cortex-A7 and A15 onwards, so every Pi from the 2. */
static inline bool has_neon(void) { return HAS(AT_HWCAP, 12) && HAS(AT_HWCAP, 16); }
#endif
