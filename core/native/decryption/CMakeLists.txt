add_montgomery_module(hushmeter_core _decryption module.c projection.c subgroup.c)
