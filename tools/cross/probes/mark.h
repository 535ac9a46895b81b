/* Ends one stretch of an instruction count: the trace shows each call by name. */
static __attribute__((noipa)) void mark(void) {}
