/* Runs the firmware on the record in record.h, and prints how deep the stack went. */
#include <stdio.h>

#include "firmware.h"
#include "mark.h"
#include "record.h"

#define PAINT 0xC5C5C5C5u
#define PAINTED_WORDS 8192

int main(void)
{
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    volatile uint32_t *deepest = top - PAINTED_WORDS;
    for (volatile uint32_t *word = deepest; word < top; word++)
        *word = PAINT;

    mark();
    int failed = set_up();
    mark();
    failed |= process(record, RECORD_SAMPLES);
    mark();

    while (*deepest == PAINT)
        deepest++;
    printf("%u\n", (unsigned)(top - deepest) * 4);
    return failed || deepest == top - PAINTED_WORDS;
}
