add_montgomery_module(hushmeter_core _powers methods.c module.c ring.c)
