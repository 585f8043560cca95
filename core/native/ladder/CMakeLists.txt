add_montgomery_module(hushmeter_core _ladder ladder.c module.c)
