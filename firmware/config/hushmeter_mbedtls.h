/* MBEDTLS_CONFIG_FILE for the meter: the bignum core, AES-128 encryption and a DRBG. */
#define MBEDTLS_BIGNUM_C
#define MBEDTLS_AES_C
#define MBEDTLS_AES_ONLY_128_BIT_KEY_LENGTH
#define MBEDTLS_AES_ROM_TABLES
#define MBEDTLS_AES_FEWER_TABLES
#define MBEDTLS_BLOCK_CIPHER_NO_DECRYPT

/* The multi-key build verifies the helper's ECDSA signatures with p256-m, which needs no heap. */
#define MBEDTLS_SHA256_C
#define MBEDTLS_SHA256_SMALLER

/* Not only for speed: without it, a Cortex-M0's multiplication time depends on the operands. */
#define MBEDTLS_HAVE_ASM

/* Hosts have caches, which would leak the indices of AES's tables. */
#if defined(__x86_64__)
#define MBEDTLS_AESNI_C
#elif defined(__aarch64__)
#define MBEDTLS_AESCE_C
#endif

/* Bare-metal images condition the hardware's generator with CTR_DRBG, 64 bytes at a time. */
#define MBEDTLS_CTR_DRBG_C
#define MBEDTLS_CTR_DRBG_ENTROPY_LEN 64
#define MBEDTLS_CTR_DRBG_MAX_SEED_INPUT 128
