/* The least firmware that uses the model exported as "bridge". Both calls return a status. */
#include "bridge.h"

int set_up(void);
int process(const void *record, size_t count);
