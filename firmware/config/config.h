/* XKCP looks for this file by this name. The meter needs the 1600-bit sponge alone. */
#define XKCP_has_Sponge_Keccak
#define XKCP_has_KeccakP1600
