add_montgomery_module(hushmeter_cloud _multiexp
  bos_coster.c
  buckets.c
  chain.c
  correction.c
  module.c
  multiexp.c
  schedule.c
  straus.c)
